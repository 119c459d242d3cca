//! Profiles in the names that users know.

use std::sync::Arc;

use crate::model::{Area, Check, CheckStatus, ClientResult, Profile};

/// Such as `Go 1.23 to 1.26, AWS CRT`. Neighbouring versions of a runtime are joined.
pub fn names(clients: &[&str]) -> String {
    let mut names = Vec::new();
    let is_listed = |profile: &Profile| clients.contains(&profile.name);
    let runs = Profile::all()
        .chunk_by(|one, next| one.runtime == next.runtime && is_listed(one) == is_listed(next));
    for run in runs.filter(|run| is_listed(&run[0])) {
        let runtime = run[0].runtime;
        let versions = match run[0].versions.zip(run[run.len() - 1].versions) {
            Some(((first, _), (_, last))) if first != last => format!(" {first} to {last}"),
            Some(((only, _), _)) => format!(" {only}"),
            None => String::new(),
        };
        let users = match runtime.used_by {
            [] => String::new(),
            users => format!(" ({})", users.join(", ")),
        };
        names.push(format!("{}{versions}{users}", runtime.name));
    }
    let newer = clients.iter().filter(|name| Profile::named(name).is_none());
    names.extend(newer.map(|name| (*name).to_owned()));
    names.join(", ")
}

/// One target's results: `Fails: Go 1.27` and `Passes: …`, each only if it names someone.
pub fn groups(results: &[&ClientResult]) -> Vec<String> {
    let label = |result: &ClientResult| match result.passes() {
        Some(true) => "Passes",
        Some(false) if result.refused => "Refused by the server",
        Some(false) => "Fails",
        None => "Not measured",
    };
    let group = |wanted| {
        let members = results.iter().filter(|result| label(result) == wanted);
        let clients: Vec<_> = members.map(|result| result.client.as_str()).collect();
        (!clients.is_empty()).then(|| format!("{wanted}: {}", names(&clients)))
    };
    ["Fails", "Refused by the server", "Not measured", "Passes"]
        .into_iter()
        .filter_map(group)
        .collect()
}

/// The lines that end a target's checks.
pub fn lines(all: &[Arc<ClientResult>], target: &str) -> Vec<Check> {
    let (passing, others): (Vec<_>, Vec<_>) =
        (all.iter().map(Arc::as_ref).filter(|result| result.target == target))
            .partition(|result| result.status == CheckStatus::Ok);
    let has = |status: &CheckStatus| others.iter().any(|result| result.status == *status);
    let worst =
        [CheckStatus::Failure, CheckStatus::Warning, CheckStatus::Ignored].into_iter().find(has);
    let sides = [(worst.unwrap_or(CheckStatus::Skipped), &others), (CheckStatus::Ok, &passing)];
    let line = |(status, results): (_, &Vec<_>)| {
        let detail = groups(results).join(". ");
        (!results.is_empty()).then(|| Check::new(Area::Endpoint, "runtimes", status, detail))
    };
    sides.into_iter().filter_map(line).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn joins_only_neighbours_and_keeps_a_name_that_it_does_not_know() {
        assert_eq!(names(&["go-1.24", "go-1.23", "aws-crt"]), "Go 1.23 to 1.26, AWS CRT");
        assert_eq!(names(&["zig-1", "go-1.27", "go-1.23"]), "Go 1.23, Go 1.27, zig-1");
    }
}
