//! Which of a target's addresses a round tries.

use std::net::SocketAddr;

use super::TargetHistory;
use crate::{
    diagnose::Coverage,
    model::{HostsFile, Route},
};

#[derive(Clone, Debug, Default)]
pub struct Addresses {
    /// All that DNS gave, or that were pinned.
    pub(super) listed: Vec<SocketAddr>,
    pub(super) chosen: Vec<SocketAddr>,
    /// The chosen ones beyond these are tried only when one of these is in trouble.
    pub(super) at_once: usize,
    /// Left out, because this pod cannot use their family.
    pub(super) unrouted: Vec<SocketAddr>,
    pub(super) over_the_cap: usize,
    /// Set where they are from there, and one has failed.
    pub hosts_file: Option<HostsFile>,
}

impl Addresses {
    pub fn choose(
        listed: &[(SocketAddr, Route)],
        coverage: Coverage,
        history: &TargetHistory,
    ) -> Self {
        let (mut usable, unrouted) = Self::by_route(listed);
        let mut all = [&usable[..], &unrouted].concat();
        all.sort();
        usable.extend(history.unlisted.iter().filter(|address| !all.contains(address)));

        let total = usable.len();
        let (chosen, at_once) =
            coverage.pick(alternate_families(usable), &history.suspects, Self::CAP);
        let over_the_cap = total - chosen.len();
        Self { listed: all, over_the_cap, chosen, at_once, unrouted, hosts_file: None }
    }

    /// Those that this pod can use, and those of a family that has no route.
    pub fn by_route(listed: &[(SocketAddr, Route)]) -> (Vec<SocketAddr>, Vec<SocketAddr>) {
        let has_route = |is_v4: bool| {
            listed
                .iter()
                .any(|(address, route)| address.is_ipv4() == is_v4 && *route == Route::Present)
        };
        let mut all: Vec<_> = listed.iter().map(|(address, _)| *address).collect();
        // DNS shuffles its answers, and taking turns needs a steady order.
        all.sort();
        all.dedup();
        // With no route in either family they are all tried, and the attempts say why they fail.
        all.iter().partition(|it| has_route(it.is_ipv4()) || !has_route(!it.is_ipv4()))
    }

    pub fn chosen(&self) -> &[SocketAddr] {
        &self.chosen
    }

    pub fn listed(&self) -> &[SocketAddr] {
        &self.listed
    }

    /// The same list, for a round that tries just these.
    pub(super) fn only(&self, chosen: Vec<SocketAddr>) -> Self {
        Self { at_once: chosen.len(), chosen, ..self.clone() }
    }

    /// The most addresses of one target that a round tries.
    pub const CAP: usize = 8;
}

/// So that the cap leaves out neither family.
fn alternate_families(addresses: Vec<SocketAddr>) -> Vec<SocketAddr> {
    let (v4, v6): (Vec<_>, Vec<_>) = addresses.into_iter().partition(SocketAddr::is_ipv4);
    (0..v4.len().max(v6.len()))
        .flat_map(|index| [v4.get(index), v6.get(index)])
        .flatten()
        .copied()
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn choose(listed: &[(&str, Route)]) -> Vec<String> {
        let listed: Vec<_> = listed
            .iter()
            .map(|(ip, route)| (SocketAddr::new(ip.parse().unwrap(), 443), *route))
            .collect();
        let addresses = Addresses::choose(&listed, Coverage::All, &TargetHistory::default());
        addresses.chosen.iter().map(|address| address.ip().to_string()).collect()
    }

    #[test]
    fn only_a_whole_family_without_a_route_is_left_out() {
        use Route::{Missing, Present};
        assert_eq!(choose(&[("::2", Missing), ("10.0.0.1", Present)]), ["10.0.0.1"]);
        assert_eq!(choose(&[("::2", Present), ("10.0.0.1", Missing)]), ["::2"]);
        assert_eq!(
            choose(&[("10.0.0.2", Missing), ("10.0.0.1", Present)]),
            ["10.0.0.1", "10.0.0.2"]
        );
        assert_eq!(choose(&[("::2", Missing)]), ["::2"]);
    }

    #[test]
    fn the_cap_keeps_both_families() {
        let many: Vec<_> =
            (1..20).map(|host| format!("10.0.0.{host}")).chain(["::2".into()]).collect();
        let chosen =
            choose(&many.iter().map(|ip| (ip.as_str(), Route::Present)).collect::<Vec<_>>());
        assert_eq!((chosen.len(), chosen[1].as_str()), (Addresses::CAP, "::2"));
    }
}
