//! The `nodeprobe` command.

fn main() -> std::process::ExitCode {
    nodeprobe::run()
}
