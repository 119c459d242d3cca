//! The operator's say in how much a known fault matters.

use jiff::civil::Date;

use super::{Code, Level};

/// A rule that changes the level of a known fault.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Override {
    pub code: Code,
    /// `None` matches every target, and node-wide findings.
    pub target: Option<String>,
    /// `None` matches every node.
    pub pool: Option<String>,
    /// Its last day, in UTC.
    pub until: Option<Date>,
    /// `None` silences the finding.
    pub level: Option<Level>,
    pub reason: Option<String>,
}

impl Override {
    /// For every target and node, and for ever.
    pub fn new(code: Code, level: Option<Level>) -> Self {
        Self { code, target: None, pool: None, until: None, level, reason: None }
    }

    /// The rule for a finding, among those in force. One for its target is the closest, then one
    /// for the pool.
    pub fn closest<'a>(rules: &'a [Self], code: Code, target: Option<&str>) -> Option<&'a Self> {
        rules
            .iter()
            .filter(|rule| rule.code == code)
            .filter(|rule| rule.target.is_none() || rule.target.as_deref() == target)
            .max_by_key(|rule| (rule.target.is_some(), rule.pool.is_some()))
    }

    pub fn is_in_force(&self, pool: Option<&str>, today: Date) -> bool {
        !self.has_ended(today) && self.pool.as_deref().is_none_or(|own| Some(own) == pool)
    }

    pub fn has_ended(&self, today: Date) -> bool {
        self.until.is_some_and(|last| last < today)
    }

    /// Such as ` in pool spot until 2027-03-01: ticket 4711`. Empty for a rule that has none of these.
    pub fn terms(&self) -> String {
        let pool = self.pool.as_ref().map(|pool| format!(" in pool {pool}"));
        let until = self.until.map(|last| format!(" until {last}"));
        let reason = self.reason.as_ref().map(|reason| format!(": {reason}"));
        [pool, until, reason].into_iter().flatten().collect()
    }
}

#[cfg(test)]
mod tests {
    use jiff::civil::date;

    use super::*;

    #[test]
    fn the_closest_rule_wins_in_any_order() {
        let code = Code::TcpRefused;
        let general = Override::new(code, None);
        let of_pool = Override { pool: Some("spot".into()), ..general.clone() };
        let own = Override { target: Some("a".into()), ..general.clone() };
        let mut rules = [general, of_pool.clone(), own.clone()];
        for _ in 0..3 {
            rules.rotate_left(1);
            let rule = |code, name| Override::closest(&rules, code, Some(name));
            assert_eq!(rule(code, "a"), Some(&own));
            assert_eq!(rule(code, "b"), Some(&of_pool));
            assert_eq!(rule(Code::TcpTimeout, "a"), None);
        }
    }

    #[test]
    fn a_rule_holds_in_its_pool_through_its_last_day() {
        let (pool, until) = (Some("spot".into()), Some(date(2027, 3, 1)));
        let rule = Override { pool, until, ..Override::new(Code::TcpRefused, None) };
        assert!(rule.is_in_force(Some("spot"), date(2027, 3, 1)));
        assert!(!rule.is_in_force(Some("spot"), date(2027, 3, 2)));
        assert!(!rule.is_in_force(Some("general"), date(2027, 3, 1)));
        assert!(!rule.is_in_force(None, date(2027, 3, 1)));
    }
}
