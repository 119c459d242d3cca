//! Paths that the lab does not have. `tests/lab/network/trace.rs` has those that it does.

use std::net::IpAddr;

use super::*;
use crate::model::{Profile, State};

#[test]
fn a_router_that_sends_no_icmp_widens_the_interval() {
    let place = trace(|probe| path(probe, 6, 2, &[3, 4])).unwrap();
    assert_eq!((place.after, place.before), (Some(router(2)), Some(router(5))));
}

#[test]
fn an_endpoint_beyond_many_hidden_hops_is_found() {
    let hidden: Vec<_> = (3..20).collect();
    let place = trace(|probe| path(probe, 20, 5, &hidden)).unwrap();
    let endpoint = Hop { number: 20, address: Some(ENDPOINT.into()) };
    assert_eq!((place.after, place.before), (Some(router(2)), Some(endpoint)));
}

#[test]
fn a_rationed_expiry_is_asked_for_again() {
    let place = trace(|probe| match probe.attempt {
        0 if probe.limit == HopLimit::Outbound(3) => HopReply::Silent,
        _ => path(probe, 6, 3, &[]),
    });
    assert_eq!(place.map(|place| place.after), Ok(Some(router(3))));
}

#[test]
fn no_hop_is_named_without_a_sign() {
    assert_eq!(trace(|probe| path(probe, 4, 2, &[1, 2, 3])), Err(Unlocated::NoRouterAnswers));
    assert_eq!(trace(|probe| path(probe, 4, 9, &[])), Err(Unlocated::Delivered(4)));
    assert_eq!(trace(|_| HopReply::Silent), Err(Unlocated::Unsteady));
    assert_eq!(trace(|_| HopReply::Void("why".into())), Err(Unlocated::Impossible("why".into())));
    let control_dies_too = trace(|probe| match (&probe.packet, probe.limit) {
        (Packet::FirstSegment(_), HopLimit::Outbound(3..)) => HopReply::Silent,
        _ => path(probe, 4, 2, &[]),
    });
    assert_eq!(control_dies_too, Err(Unlocated::Unsteady));
}

/// The failing hello gets no further than `last_reached`.
fn path(probe: &HopProbe, distance: u8, last_reached: u8, mute: &[u8]) -> HopReply {
    let HopLimit::Outbound(hop) = probe.limit else { panic!("nothing was reset") };
    let is_failing = probe.packet == Packet::FirstSegment(Profile::all()[0].hello.clone());
    match hop {
        _ if is_failing && hop > last_reached || mute.contains(&hop) => HopReply::Silent,
        _ if hop >= distance => HopReply::Delivered,
        _ => HopReply::Expired(router(hop).address.filter(|_| probe.packet == Packet::Syn)),
    }
}

fn trace(network: impl Fn(&HopProbe) -> HopReply) -> Result<Place, Unlocated> {
    let planner = TracePlanner {
        address: (ENDPOINT, 443).into(),
        failing: Some(Profile::all()[0].hello.clone()),
        control: Some(Profile::broadest().hello.clone()),
        is_reset: false,
    };
    let mut log = Log::default();
    loop {
        if let Some(trace) = planner.verdict(&log) {
            return trace.place;
        }
        for probe in planner.wanted(&log) {
            let reply = network(&probe);
            log.record(probe, State::Done(reply));
        }
    }
}

fn router(number: u8) -> Hop {
    Hop { number, address: Some(IpAddr::from([10, 0, 0, number])) }
}

const ENDPOINT: [u8; 4] = [192, 0, 2, 1];
