//! Chooses the next connections to make to a target, given those made so far.

use std::time::Duration;

use super::{
    Addresses, Diagnosis, DialLog, TargetHistory,
    case::Case,
    matrix::Matrix,
    request,
    revalidate::{self, Revalidation},
};
use crate::{
    diagnose::sidecar,
    model::{Dial, Hello, Purpose, Target},
};

/// Plans one round's connections to one target.
pub struct ProbePlanner<'a> {
    pub target: &'a Target,
    pub addresses: &'a Addresses,
    pub history: &'a TargetHistory,
    pub timeout: Duration,
}

impl ProbePlanner<'_> {
    pub fn wanted(&self, log: &DialLog) -> Vec<Dial> {
        let matrices = self.matrices(log);
        let mut wanted = Vec::new();
        for (matrix, source) in matrices.iter().zip(self.sources(&matrices)) {
            wanted.extend(matrix.baseline());
            let samples = (1..=self.history.samples).zip(matrix.real.iter().cycle());
            wanted.extend(samples.map(|(number, &it)| matrix.dial(it, Purpose::Sample, number)));
            match source {
                Source::Own => wanted.extend(self.case(matrix).follow_ups()),
                Source::Awaited(repeats) => wanted.extend(repeats),
                Source::Borrowed(_) => {}
            }
            if self.history.all_hellos && self.target.tls {
                wanted.extend(Hello::WAVE.iter().flat_map(|&hello| matrix.repeats(Some(hello))));
            }
            let find_sidecar = |it| sidecar::experiment(self.target, &it, matrix.attempt(&it)?);
            wanted.extend(matrix.baseline().filter_map(find_sidecar));
            wanted.extend(request::follow_ups(self.target, matrix));
        }
        wanted
    }

    /// What the finished round found out by itself, for other targets at the same addresses.
    pub fn own_diagnoses(&self, log: &DialLog) -> Vec<Diagnosis> {
        let matrices = self.matrices(log);
        let own = matrices.iter().zip(self.sources(&matrices));
        let own = own
            .filter(|(matrix, source)| matches!(source, Source::Own) && matrix.trouble().is_some());
        own.filter_map(|(matrix, _)| self.case(matrix).diagnosis()).collect()
    }

    /// For each matrix, once the round is over. A diagnosis may have been made at another address.
    pub(super) fn diagnoses(&self, matrices: &[Matrix<'_>]) -> Vec<Option<Diagnosis>> {
        let diagnosis = |(matrix, source)| match source {
            Source::Borrowed(diagnosis) => Some(diagnosis),
            Source::Own | Source::Awaited(_) => self.case(matrix).diagnosis(),
        };
        matrices.iter().zip(self.sources(matrices)).map(diagnosis).collect()
    }

    /// One for each address that the round is trying.
    pub(super) fn matrices<'l>(&self, log: &'l DialLog) -> Vec<Matrix<'l>> {
        let matrix = |address: &_| Matrix::new(self.target, self.timeout, *address, log);
        let (first, rest) = self.addresses.chosen.split_at(self.addresses.at_once);
        let mut matrices: Vec<_> = first.iter().map(matrix).collect();
        // Whether the others work decides between a dead endpoint and a dead address.
        if matrices.iter().any(|matrix| matrix.trouble().is_some() || matrix.has_bad_news()) {
            matrices.extend(rest.iter().map(matrix));
        }
        matrices
    }

    /// Spares the path a diagnosis for each address and target: one that was made before
    /// serves wherever a repeat of its deciding hellos ends the same way.
    ///
    /// The first address in trouble leads, and the others wait for it. Each family has its own
    /// leader, as IPv4 and IPv6 often take different paths.
    fn sources(&self, matrices: &[Matrix<'_>]) -> Vec<Source> {
        // Its own hellos would disturb a revalidation's counts, so a diagnosis that has begun goes on.
        let has_begun = |matrix: &Matrix<'_>| {
            matrix.trials().any(|(dial, _)| dial.purpose.is_part_of_a_diagnosis())
        };
        let begun = matrices.iter().filter(|matrix| has_begun(matrix));
        let mut leaders: Vec<(_, Option<Option<Diagnosis>>)> = begun.map(|it| (it, None)).collect();
        let source = |matrix| {
            let Some(trouble) = Matrix::trouble(matrix).filter(|_| !has_begun(matrix)) else {
                return Source::Own;
            };
            let mut known = self.history.cached_for(matrix.address);
            if let Some(source) = known.find_map(|known| borrow(known, matrix)) {
                return source;
            }
            let is_alike = |leader: &Matrix<'_>| {
                leader.address.is_ipv4() == matrix.address.is_ipv4()
                    && leader.trouble() == Some(trouble)
            };
            let Some((leader, diagnosis)) = leaders.iter_mut().find(|(it, _)| is_alike(it)) else {
                leaders.push((matrix, None));
                return Source::Own;
            };
            match diagnosis.get_or_insert_with(|| self.finished_diagnosis(leader)) {
                Some(diagnosis) => borrow(diagnosis, matrix).unwrap_or(Source::Own),
                None => Source::Awaited(Vec::new()),
            }
        };
        matrices.iter().map(source).collect()
    }

    fn finished_diagnosis(&self, matrix: &Matrix<'_>) -> Option<Diagnosis> {
        let case = self.case(matrix);
        let mut wanted = matrix.baseline().chain(case.follow_ups());
        wanted.all(|dial| matrix.attempt(&dial).is_some()).then(|| case.diagnosis())?
    }

    fn case<'a>(&'a self, matrix: &'a Matrix<'a>) -> Case<'a> {
        Case { matrix, history: self.history }
    }
}

/// Where an address gets its diagnosis from.
enum Source {
    /// Its own follow-ups.
    Own,
    /// Another diagnosis may turn out to fit it, and these attempts will tell.
    Awaited(Vec<Dial>),
    Borrowed(Diagnosis),
}

fn borrow(diagnosis: &Diagnosis, matrix: &Matrix<'_>) -> Option<Source> {
    match diagnosis.is_steady().then(|| revalidate::test(diagnosis, matrix))? {
        Revalidation::Holds => Some(Source::Borrowed(diagnosis.clone())),
        Revalidation::Awaits(repeats) => Some(Source::Awaited(repeats)),
        Revalidation::Refuted => None,
    }
}
