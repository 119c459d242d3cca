//! Holds what to do about a finding: the remedy, its owner, and stopgaps.

use std::{borrow::Cow, fmt};

use serde::{Deserialize, Serialize};

/// In JSON it is one paragraph, so a fix that was read from a report is all `remedy`.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub struct Fix {
    /// Advice for this very case, which comes before the general remedy.
    pub first_steps: Vec<String>,
    pub remedy: Cow<'static, str>,
    /// The team that can usually apply it.
    #[serde(skip)]
    pub owner: Option<&'static str>,
    pub stopgaps: Vec<Stopgap>,
    /// How to stop checking the target, for a cluster that does not use it.
    pub opt_out: Option<String>,
}

/// A setting that gets some runtimes through until the remedy is applied.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Stopgap {
    /// Such as `Go 1.24 to 1.27`.
    pub runtimes: String,
    pub setting: &'static str,
}

impl Fix {
    pub fn new(remedy: impl Into<Cow<'static, str>>, owner: &'static str) -> Self {
        Self { remedy: remedy.into(), owner: Some(owner), ..Self::default() }
    }
}

impl fmt::Display for Fix {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.first_steps.iter().try_for_each(|step| write!(formatter, "{step} "))?;
        formatter.write_str(&self.remedy)?;
        self.owner.iter().try_for_each(|owner| write!(formatter, " Usual owner: {owner}."))?;
        for Stopgap { runtimes, setting } in &self.stopgaps {
            write!(formatter, " Stopgap for {runtimes}: {setting}.")?;
        }
        self.opt_out.iter().try_for_each(|sentence| write!(formatter, " {sentence}"))
    }
}

impl From<String> for Fix {
    fn from(paragraph: String) -> Self {
        Self { remedy: paragraph.into(), ..Self::default() }
    }
}

impl From<Fix> for String {
    fn from(fix: Fix) -> Self {
        fix.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn its_json_is_one_paragraph_that_reads_back_alike() {
        let fix = Fix {
            first_steps: vec!["Look here.".into()],
            stopgaps: vec![Stopgap { runtimes: "Go".into(), setting: "set X" }],
            opt_out: Some("Or disable it.".into()),
            ..Fix::new("Mend it.", "a team")
        };
        let json = serde_json::to_value(&fix).unwrap();
        assert_eq!(
            json,
            "Look here. Mend it. Usual owner: a team. Stopgap for Go: set X. Or disable it."
        );
        assert_eq!(serde_json::from_value::<Fix>(json).unwrap().to_string(), fix.to_string());
    }
}
