//! The chart puts whatever may be a secret into a Secret, and into no other object.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use crate::render::{Objects, list};

#[test]
fn a_config_with_a_secret_is_mounted_from_a_secret() {
    for config in [
        json!({"targets": [{"endpoint": "a.test", "proxy": format!("u:{SECRET}@proxy.test:3128")}]}),
        json!({"targets": [format!("https://a.test/hooks/{SECRET}")]}),
        json!({"targets": [format!("https://a.test?key={SECRET}#top")]}),
        json!({"cloud": {"endpoints": {"aws-sts": format!("https://a.test/?key={SECRET}")}}}),
    ] {
        let objects = rendered(json!({"config": config, "extraCA": {"pem": PEM}}));
        let secret = objects.only("Secret");
        let file: Value = serde_saphyr::from_str(&decoded(&secret["data"]["config.yaml"])).unwrap();
        assert_eq!(file, config);
        assert_eq!(decoded(&secret["data"]["extra-ca.pem"]), PEM);
        let volume = &objects.pod()["spec"]["volumes"][0];
        assert_eq!(volume["secret"]["secretName"], secret["metadata"]["name"]);
    }
}

#[test]
fn a_proxy_variable_with_a_password_comes_from_a_secret() {
    let proxy = format!("http://u:{SECRET}@proxy.test:3128");
    for (name, values) in [
        ("HTTP_PROXY", json!({"proxy": {"http": proxy}})),
        ("HTTPS_PROXY", json!({"proxy": {"https": proxy}})),
        ("https_proxy", json!({"env": [{"name": "https_proxy", "value": proxy}]})),
    ] {
        let objects = rendered(values);
        let secret = objects.only("Secret");
        assert_eq!(decoded(&secret["data"][name]), proxy);
        let source = json!({"secretKeyRef": {"name": secret["metadata"]["name"], "key": name}});
        assert_eq!(objects.container()["env"][1], json!({"name": name, "valueFrom": source}));
    }
}

#[test]
fn a_new_password_rolls_the_pods() {
    let with = |password| json!({"proxy": {"https": format!("http://u:{password}@proxy.test")}});
    assert_ne!(rendered(with("old")).pod(), rendered(with("new")).pod());
}

#[test]
fn values_without_a_secret_make_no_secret() {
    let referring = json!({"name": "HTTP_PROXY", "value": "http://u:$(PASSWORD)@proxy.test"});
    let objects = rendered(json!({
        "config": {"targets": ["a.test", "https://b.test/", "tcp://c.test:5432"]},
        "proxy": {"https": "http://proxy.test:3128"},
        "env": [referring],
    }));
    assert!(objects.all("Secret").is_empty());
    assert!(list(&objects.container()["env"]).contains(&referring));
}

/// Fails if the secret stands in an object as text.
fn rendered(mut values: Value) -> Objects {
    values["networkPolicy"] = json!({"enabled": true});
    let objects = Objects::of_chart(values);
    objects.0.iter().for_each(|object| assert!(!object.to_string().contains(SECRET), "{object:#}"));
    objects
}

fn decoded(data: &Value) -> String {
    String::from_utf8(BASE64_STANDARD.decode(data.as_str().unwrap()).unwrap()).unwrap()
}

const SECRET: &str = "hunter2";
const PEM: &str = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n";
