//! How far away a reset came from, by the time to live that it arrives with.

use super::{Needs, Tracer, both};
use crate::model::{ClientHelloSpec, HopLimit, HopReply, Packet, ResetOrigin};

impl Tracer<'_> {
    pub(super) fn reset_origin(&self, hello: &ClientHelloSpec) -> Needs<Option<ResetOrigin>> {
        let (reset, endpoint) = both(
            self.time_left(&Packet::WholeHello(hello.clone()), &HopReply::Reset),
            self.time_left(&Packet::Syn, &HopReply::Delivered),
        )?;
        Ok(reset.zip(endpoint).map(|(reset, endpoint)| ResetOrigin { reset, endpoint }))
    }

    /// Bisects for the highest inbound limit that still lets the expected answer in.
    fn time_left(&self, packet: &Packet, expected: &HopReply) -> Needs<Option<u8>> {
        let (mut heard, mut highest_possible) = (0, u8::MAX);
        while heard < highest_possible {
            let limit = heard + (highest_possible - heard).div_ceil(2);
            match self.reply(packet, HopLimit::Inbound(limit), 0..2)? {
                HopReply::Silent => highest_possible = limit - 1,
                reply if reply == *expected => heard = limit,
                _ => return Ok(None),
            }
        }
        Ok((heard > 0).then_some(heard))
    }
}
