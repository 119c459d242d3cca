//! MariaDB, PostgreSQL and OpenSSH must still let their own clients in from the probe's address.

use std::fs;

use serde_json::Value;

use crate::{
    lab::*,
    process::{each, wait_until},
};

const PORTS: [u16; 3] = [3306, 5432, 22];

#[test]
fn clients_log_in_after_200_rounds_of_tcp_targets_and_an_agent_with_tls_targets() {
    let lab = Lab::up("logins");
    // Each run is a wave of 50 rounds, as from a sweep of nodes that share one address.
    let config = lab.file("waves.yaml");
    let target =
        |port, number| format!("- {{name: t{port}-{number}, endpoint: 'tcp://{HOST}:{port}'}}\n");
    let targets = PORTS.iter().flat_map(|port| (0..50).map(move |number| target(port, number)));
    fs::write(&config, format!("targets:\n{}", targets.collect::<String>())).unwrap();
    for _ in 0..4 {
        lab.check(&["--config", config.to_str().unwrap()]).assert_healthy();
    }
    assert_clients_log_in(&lab);

    let [mariadb, _, ssh] = PORTS.map(|port| format!("{HOST}:{port}"));
    let agent = ["agent", &mariadb, &ssh, "--interval", "1s", "--trace"];
    let _agent = lab.nodeprobe(&[], &[&agent, USUAL_FLAGS].concat());
    wait_until("both are paused", || {
        let report: Value = serde_json::from_str(&lab.get("/report")).unwrap_or_default();
        report["findings"].as_array().is_some_and(|findings| findings.len() == 2)
            && report["checks"].to_string().matches("may ban a host").count() == 2
    });
    assert_clients_log_in(&lab);
}

#[track_caller]
fn assert_clients_log_in(lab: &Lab) {
    let ssh = folder().join("openssh/bin/ssh");
    let (ssh, key) = (ssh.display(), lab.file("ssh-key"));
    let clients = [
        "mariadb --no-defaults -h 198.18.3.2 -u lab -psesame -e 'SELECT 1'".to_owned(),
        "psql -X -h 198.18.3.2 -U postgres -c 'SELECT 1'".to_owned(),
        format!(
            "{ssh} -F none -i {} -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null \
             -o BatchMode=yes root@198.18.3.2 true",
            key.display()
        ),
    ];
    each(clients, |client| {
        let outcome = lab.spawn(&["sh", "-c", &client]).finish();
        assert_eq!(outcome.exit, Some(0), "{client}: {outcome}");
    });
}
