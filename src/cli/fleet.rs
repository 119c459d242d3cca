use super::Outcome;

#[derive(clap::Args)]
pub struct Arguments {}

pub fn run(_arguments: &Arguments) -> Outcome {
    Err("`fleet` is not part of this build".into())
}
