//! Fisher's exact test: how often chance alone would split two groups as unevenly.

/// How many nodes of each group have a trait.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Split {
    pub affected_with: usize,
    pub affected: usize,
    pub healthy_with: usize,
    pub healthy: usize,
}

impl Split {
    /// The split by the lack of the trait.
    pub fn inverse(self) -> Self {
        Self {
            affected_with: self.affected - self.affected_with,
            healthy_with: self.healthy - self.healthy_with,
            ..self
        }
    }

    /// The trait's share among the affected, less its share among the healthy.
    pub fn contrast(self) -> f64 {
        let share = |part, whole: usize| part as f64 / whole.max(1) as f64;
        share(self.affected_with, self.affected) - share(self.healthy_with, self.healthy)
    }

    pub fn is_perfect(self) -> bool {
        self.affected_with == self.affected && self.healthy_with == 0
    }
}

/// Works in logarithms, since 5,000 nodes give chances far below the smallest `f64`.
pub struct Fisher {
    log_factorials: Vec<f64>,
}

impl Fisher {
    pub fn for_up_to(nodes: usize) -> Self {
        let sums = (0..=nodes).scan(0.0, |sum, number| {
            *sum += (number.max(1) as f64).ln();
            Some(*sum)
        });
        Self { log_factorials: sums.collect() }
    }

    /// The logarithm of the chance that as many of the affected, or more, have the trait.
    pub fn log_chance(&self, split: Split) -> f64 {
        let Split { affected_with, affected, healthy_with, healthy } = split;
        let with = affected_with + healthy_with;
        let exactly = |among_affected: usize| {
            self.log_choose(affected, among_affected)
                + self.log_choose(healthy, with - among_affected)
                - self.log_choose(affected + healthy, with)
        };
        let tail = (affected_with..=with.min(affected)).map(exactly);
        let largest = tail.clone().fold(f64::NEG_INFINITY, f64::max);
        largest + tail.map(|term| (term - largest).exp()).sum::<f64>().ln()
    }

    fn log_choose(&self, all: usize, some: usize) -> f64 {
        self.log_factorials[all] - self.log_factorials[some] - self.log_factorials[all - some]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn log_chance(
        affected_with: usize,
        affected: usize,
        healthy_with: usize,
        healthy: usize,
    ) -> f64 {
        let split = Split { affected_with, affected, healthy_with, healthy };
        Fisher::for_up_to(affected + healthy).log_chance(split)
    }

    #[test]
    fn agrees_with_counting() {
        for (computed, counted) in [
            (log_chance(1, 1, 0, 1), 1.0 / 2.0),
            (log_chance(4, 4, 0, 4), 1.0 / 70.0),
            (log_chance(3, 4, 1, 4), 17.0 / 70.0),
            (log_chance(0, 4, 4, 4), 1.0),
            (log_chance(1, 1, 9, 4_999), 10.0 / 5_000.0),
        ] {
            assert!((computed.exp() / counted - 1.0).abs() < 1e-8, "{computed} for {counted}");
        }
    }

    #[test]
    fn still_ranks_chances_that_no_float_could_hold() {
        let (perfect, near) =
            (log_chance(2_500, 2_500, 0, 2_500), log_chance(2_499, 2_500, 0, 2_500));
        assert!(perfect.is_finite() && perfect < near && near < -3_000.0, "{perfect} {near}");
    }
}
