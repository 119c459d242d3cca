//! Gives each finding the level that the config asks for.

use crate::model::{Diagnosed, Level, Override, Plan};

/// Returns the findings that count, and those that an override ignores.
pub fn apply(plan: &Plan, causes: Vec<Diagnosed>) -> (Vec<Diagnosed>, Vec<Diagnosed>) {
    let mut findings = Vec::new();
    causes.into_iter().for_each(|cause| cause.merge_into(&mut findings));

    let (mut kept, mut ignored) = (Vec::new(), Vec::new());
    for mut finding in findings {
        let name = finding.target.as_deref();
        if name.and_then(|name| plan.target(name)).is_some_and(|target| target.warn_only) {
            finding.level = Level::Warning;
        }
        let rule = Override::closest(&plan.overrides, finding.code(), name);
        finding.overridden = rule.map(|rule| Box::new((rule.clone(), finding.level)));
        match rule.map_or(Some(finding.level), |rule| rule.level) {
            Some(level) => kept.push(finding.at_level(level)),
            None => ignored.push(finding),
        }
    }
    (kept, ignored)
}
