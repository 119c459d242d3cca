//! Makes one connection to a target, with a hello that is built by hand.

use std::{net::SocketAddr, time::Duration};

use jiff::Timestamp;

use super::Exchange;
use crate::{
    model::{Attempt, ClientHelloSpec, Step, StepFailure, Target},
    probe::{deadline::Deadline, proxy, socket},
};

/// Runs one experiment, which ends at the ServerHello. Each step has `time_limit` to itself.
pub async fn send_hello(
    target: &Target,
    address: SocketAddr,
    hello: &ClientHelloSpec,
    time_limit: Duration,
) -> Attempt {
    let mut attempt = Attempt { started: Some(Timestamp::now()), ..Attempt::default() };
    let (mut deadline, mut step) = (Deadline::new(time_limit), Step::Connect);
    let steps = async {
        let connect =
            async { Ok(socket::connect_tcp(address, socket::SourcePort::Spare, None).await?) };
        let stream = deadline.run(connect).await?;
        attempt.source = stream.local_addr().ok();
        attempt.mss = socket::segment_size(&stream);
        step = Step::Proxy;
        let mut stream = deadline.run(proxy::secure(stream, target)).await?;
        deadline.run(proxy::tunnel(&mut stream, target)).await?;
        step = Step::Handshake;
        let mut exchange = Exchange::new(hello, &target.host)?;
        let outcome = deadline.run(exchange.run(&mut stream)).await;
        attempt.handshake = Some(exchange.facts());
        outcome
    };
    let outcome = steps.await;
    Attempt { failure: outcome.err().map(|cause| StepFailure { step, cause }), ..attempt }
}
