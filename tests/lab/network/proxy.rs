//! Proxy-only egress through tinyproxy: no direct connection, and no outside names.

use crate::{lab::*, outcome::Outcome};

#[test]
fn the_proxy_lets_one_name_through_for_the_right_password() {
    let lab = Lab::up("proxy");
    lab.assert_repeatedly(&[], || through(&lab, PROXY, "https://sts.lab.test/"));
    let denied = ["failure proxy_refused denied.lab.test"];
    lab.assert_repeatedly(&denied, || through(&lab, PROXY, "denied.lab.test"))
        .assert_mentions(&["403"]);
    let refused = ["failure proxy_refused"];
    lab.assert_repeatedly(&refused, || through(&lab, "http://198.18.2.2:3128", HOST))
        .assert_mentions(&["407"]);
    lab.assert_repeatedly(&refused, || through(&lab, "http://lab:wrong@198.18.2.2:3128", HOST))
        .assert_mentions(&["credentials (status 401)"]);
    let unreachable = ["failure proxy_unreachable"];
    lab.assert_repeatedly(&unreachable, || through(&lab, "http://lab:sesame@198.18.2.2:1", HOST));
}

fn through(lab: &Lab, proxy: &str, target: &str) -> Outcome {
    let command = [&["check", target, "-o", "json"], USUAL_FLAGS].concat();
    let outcome = lab.nodeprobe(&[&format!("HTTPS_PROXY={proxy}")], &command).finish();
    assert!(!outcome.stdout.contains("sesame") && !outcome.stderr.contains("sesame"), "{outcome}");
    outcome
}

const PROXY: &str = "http://lab:sesame@198.18.2.2:3128";
