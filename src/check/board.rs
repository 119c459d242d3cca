//! Each monitor's latest word, and the only place that reasons across subjects. Pure.

use std::{
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
};

use jiff::{SignedDuration, Timestamp};

use super::{Facts, Tracker, Watched, Word, blocked, leads};
use crate::{
    diagnose::{
        Verdict, clock,
        endpoint::{Connections, Time},
    },
    model::{
        Check, CheckStatus, Code, Details, Diagnosed, Finding, HttpReply, Level, Plan, Report,
        Subject, TargetDetails, Topic,
    },
    report::wording,
};

#[derive(Default)]
pub struct Board {
    posts: BTreeMap<Watched, Post>,
    /// By target: the HTTP replies of each of its addresses.
    dates: BTreeMap<String, Vec<Vec<HttpReply>>>,
    has_new_dates: bool,
    /// The clock is judged from all targets' replies together.
    clock: Option<Post>,
}

/// A monitor's latest result. Its findings are put into words once, for all the reports to come.
struct Post {
    word: Word,
    confirmed: Vec<Finding>,
    unconfirmed: Vec<Finding>,
    ignored: Vec<Finding>,
    /// False while every round so far has found only what is not confirmed yet.
    has_verdict: bool,
    /// The last round tested for a confirmed finding, and did not find it.
    is_clearing: bool,
}

impl Post {
    /// Without a tracker, every finding counts as confirmed.
    fn new(word: Word, tracker: Option<&Tracker>, plan: &Plan) -> Self {
        let confirmed = tracker.map_or_else(|| word.findings.clone(), Tracker::confirmed);
        let unconfirmed = tracker.map(Tracker::unconfirmed).unwrap_or_default();
        let is_gone = |old: &Rc<Diagnosed>| {
            word.judged.contains(&old.subject())
                && !word.findings.iter().any(|new| new.is_same_fault(old))
        };
        let in_words = |finding: &Diagnosed| wording::finding(finding, plan);
        Self {
            has_verdict: unconfirmed.is_empty() || !confirmed.is_empty(),
            is_clearing: confirmed.iter().any(is_gone),
            confirmed: confirmed.iter().map(|finding| in_words(finding)).collect(),
            unconfirmed: unconfirmed.iter().map(|finding| in_words(finding)).collect(),
            ignored: word.ignored.iter().map(in_words).collect(),
            word,
        }
    }
}

impl Board {
    pub fn post(&mut self, word: Word, tracker: Option<&Tracker>, plan: &Plan) {
        let (watched, mut post) = (word.watched(), Post::new(word, tracker, plan));
        post.has_verdict |= self.posts.get(&watched).is_some_and(|last| last.has_verdict);
        self.posts.insert(watched, post);
    }

    pub fn posts(&self) -> usize {
        self.posts.len()
    }

    /// Forgets a subject that has left the plan.
    pub fn remove(&mut self, watched: &Watched) {
        self.posts.remove(watched);
        if let Watched::Target(name) = watched {
            self.dates.remove(name);
        }
    }

    pub fn hear_dates(&mut self, target: &str, connections: &Connections) {
        let replies = connections.replies().filter(|replies| !replies.is_empty());
        let replies: Vec<_> =
            replies.map(|replies| replies.into_iter().cloned().collect()).collect();
        self.has_new_dates |= self.dates.remove(target).is_some() || !replies.is_empty();
        if !replies.is_empty() {
            self.dates.insert(target.to_owned(), replies);
        }
    }

    /// The same replies must not count as two rounds of evidence about the clock.
    pub fn take_if_dates_are_new(&mut self) -> bool {
        std::mem::take(&mut self.has_new_dates)
    }

    pub fn time(&self, now: Timestamp) -> Time {
        Time { now, skew: self.judge_clock(&mut Verdict::default()) }
    }

    pub fn word_on_clock(&self, plan: &Plan) -> Word {
        let mut verdict = Verdict::default();
        self.judge_clock(&mut verdict);
        Word::new(verdict, Facts::Node, plan)
    }

    pub fn post_clock(&mut self, word: Word, tracker: Option<&Tracker>, plan: &Plan) {
        self.clock = Some(Post::new(word, tracker, plan));
    }

    /// Whether some monitor has confirmed a finding with this code and target. Those about a
    /// proxy come from every target behind it.
    pub fn confirms(&self, code: Code, target: Option<&str>) -> bool {
        let mut confirmed = self.posts.values().chain(&self.clock).flat_map(|post| &post.confirmed);
        confirmed.any(|known| known.is(code) && known.target.as_deref() == target)
    }

    pub fn report(&self, plan: &Plan, now: Timestamp) -> Report {
        let (mut posts, mut pending) = (Vec::new(), Vec::new());
        for watched in Watched::all_in(plan) {
            let post = self.posts.get(&watched);
            posts.extend(post);
            if !post.is_some_and(|post| post.has_verdict) {
                match &watched {
                    Watched::Dns => pending.push("DNS".to_owned()),
                    Watched::Target(name) => pending.push(name.clone()),
                    Watched::Node => {}
                }
            }
            if watched == Watched::Dns {
                posts.extend(&self.clock);
            }
        }
        let words = || posts.iter().map(|post| &post.word);
        let checks = checks(plan, words());
        let ignored = merged(posts.iter().flat_map(|post| &post.ignored));
        let details = Details { ignored, ..details(words(), &checks) };
        let mut findings = merged(posts.iter().flat_map(|post| &post.confirmed));
        leads::borrow_contrast(&mut findings, &details, plan);
        let mut unconfirmed = merged(posts.iter().flat_map(|post| &post.unconfirmed));
        let is_confirmed = |code| self.confirms(code, None);
        unconfirmed.retain(|it| it.target.is_some() || !it.known_code().is_some_and(is_confirmed));
        let without_hello = plan.targets.iter().filter(|it| !it.tls || it.must_be_blocked);
        let mut report = Report {
            clearing: posts.iter().any(|post| post.is_clearing),
            config_digest: plan.node.config_digest.clone(),
            without_hello: without_hello.map(|target| target.name.clone()).collect(),
            oldest_result: words().filter_map(|word| word.began).min(),
            clients: words().flat_map(|word| &word.clients).cloned().collect(),
            unconfirmed,
            pending,
            details,
            ..Report::new(now, plan.node.info.clone(), checks, Vec::new())
        };
        blocked::doubt(&blocked::unproven(words()), &mut report);
        report.set_findings(findings);
        report
    }

    /// The report of a round in which only this word was due.
    #[cfg(test)]
    pub fn with_one(mut self, word: Word, plan: &Plan, now: Timestamp) -> Report {
        plan.targets
            .iter()
            .for_each(|target| self.post(Word::of_skipped(target, plan), None, plan));
        self.post(word, None, plan);
        self.post_clock(self.word_on_clock(plan), None, plan);
        let mut report = Report { pending: Vec::new(), ..self.report(plan, now) };
        report.set_findings(report.findings.clone());
        report
    }

    fn judge_clock(&self, verdict: &mut Verdict) -> Option<SignedDuration> {
        let servers = self.dates.iter().flat_map(|(target, addresses)| {
            addresses.iter().map(|replies| (target.as_str(), replies.iter().collect()))
        });
        clock::judge(&servers.collect::<Vec<_>>(), verdict)
    }
}

/// One node-wide cause is one finding, however many monitors met it.
fn merged<'a>(findings: impl Iterator<Item = &'a Finding>) -> Vec<Finding> {
    let mut merged = Vec::new();
    findings.for_each(|finding| finding.clone().merge_into(&mut merged));
    merged
}

/// A check that did not pass is as bad as the worst finding that explains it.
fn checks<'a>(plan: &Plan, words: impl Iterator<Item = &'a Word> + Clone) -> Vec<Check> {
    let findings = words.clone().flat_map(|word| &word.findings);
    let levels: Vec<_> = findings.map(|finding| (finding.subject(), finding.level)).collect();
    let grade = |(check, topics): &(Check, &[Topic])| {
        let mut check = check.clone();
        if check.status == CheckStatus::Failure {
            let explaining = levels.iter().filter(|(subject, _)| {
                topics.contains(&subject.topic)
                    && (subject.target.is_none()
                        || check.target.is_none()
                        || subject.target == check.target)
            });
            let worst = explaining.map(|(_, level)| *level).max();
            check.status = worst.map_or(CheckStatus::Ignored, CheckStatus::from);
        }
        check
    };
    let mut checks: Vec<_> = words.flat_map(|word| &word.lines).map(grade).collect();
    let places: BTreeMap<_, _> = plan.targets.iter().map(|target| &target.name).zip(0..).collect();
    let place = |name: &String| places.get(name).copied();
    checks.sort_by_cached_key(|check| (check.area, check.target.as_ref().and_then(place)));
    checks
}

fn details<'a>(words: impl Iterator<Item = &'a Word> + Clone, checks: &[Check]) -> Details {
    let findings = words.clone().flat_map(|word| &word.findings);
    let failures = findings.filter(|finding| finding.level == Level::Failure);
    let failed_checks = checks.iter().filter(|check| check.status == CheckStatus::Failure);
    let failed: BTreeSet<_> = failures
        .filter_map(|finding| finding.target.as_ref())
        .chain(failed_checks.filter_map(|check| check.target.as_ref()))
        .collect();

    let incomplete =
        words.clone().any(|word| word.has_gaps) && words.clone().any(|word| !word.is_whole);
    let mut details = Details { incomplete, ..Details::default() };
    for word in words {
        details.spoilt += word.spoilt;
        match &word.facts {
            Facts::Dns(queries) => details.dns.clone_from(queries),
            Facts::Target(target) => {
                let has_failed = failed.contains(&target.name);
                let is_judged = word.judged.contains(&Subject::of(&target.name, Topic::Path));
                let success = (has_failed || is_judged).then_some(!has_failed);
                details.targets.push(TargetDetails { success, ..target.clone() });
            }
            Facts::Node => {}
        }
    }
    details
}
