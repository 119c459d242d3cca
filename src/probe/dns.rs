//! One question to one name server: no cache, no retry, no change of transport.

use std::{net::IpAddr, time::Duration};

use hickory_proto::{
    op::{self, Header, Message, MessageType, OpCode, ResponseCode},
    rr::{self, Name, RData},
    serialize::binary::BinDecodable,
};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    time::Instant,
};

use super::{deadline::Deadline, socket};
use crate::model::{Answer, Failure, Question, Rcode, RecordType, Reply, Transport, printable};

pub async fn ask(question: &Question, timeout: Duration) -> Answer {
    let started = Instant::now();
    let mut unusable = None;
    let exchange = async {
        let id = fastrand::u16(..);
        let asked = wire_question(question)?;
        let message = encode(id, &asked)?;
        let read = |bytes: &[u8]| read_reply(bytes, id, &asked);
        match question.transport {
            Transport::Udp => over_udp(question, &message, read, &mut unusable).await,
            Transport::Tcp => read(&over_tcp(question, &message).await?),
        }
    };
    let outcome = match Deadline::new(timeout).run(exchange).await {
        Err(Failure::Timeout) => Err(unusable.unwrap_or(Failure::Timeout)),
        outcome => outcome,
    };
    // Silence lasts the time-out; what the timer adds to that is not the server's.
    let duration = if outcome == Err(Failure::Timeout) { timeout } else { started.elapsed() };
    Answer { outcome, duration }
}

/// Reads `bytes` as the reply to message `id`, which asked `question`.
pub fn parse_reply(bytes: &[u8], id: u16, question: &Question) -> Result<Reply, Failure> {
    read_reply(bytes, id, &wire_question(question)?)
}

/// Like a resolver, waits past datagrams that are not the reply. The last is left in `unusable`.
async fn over_udp(
    question: &Question,
    message: &[u8],
    read: impl Fn(&[u8]) -> Result<Reply, Failure>,
    unusable: &mut Option<Failure>,
) -> Result<Reply, Failure> {
    let socket = socket::connect_udp(question.server)?;
    socket.send(message).await?;
    let mut buffer = vec![0; MAX_DATAGRAM];
    for _ in 0..MAX_STRAY_DATAGRAMS {
        let length = socket.recv(&mut buffer).await?;
        match read(&buffer[..length]) {
            Ok(reply) => return Ok(reply),
            Err(failure) => *unusable = Some(failure),
        }
    }
    Err(Failure::Timeout)
}

async fn over_tcp(question: &Question, message: &[u8]) -> Result<Vec<u8>, Failure> {
    let mut stream = socket::connect_tcp(question.server, None).await?;
    // A question with one name is far below 64 kB.
    let length = (message.len() as u16).to_be_bytes();
    stream.write_all(&[&length, message].concat()).await?;
    let mut reply = vec![0; stream.read_u16().await?.into()];
    stream.read_exact(&mut reply).await?;
    Ok(reply)
}

fn wire_question(question: &Question) -> Result<op::Query, Failure> {
    let name = Name::from_labels(question.name.split('.').map(str::as_bytes))
        .map_err(|_| Failure::Local("the name is not valid in DNS".to_owned()))?;
    let record = match question.record {
        RecordType::A => rr::RecordType::A,
        RecordType::Aaaa => rr::RecordType::AAAA,
        RecordType::Ptr => rr::RecordType::PTR,
    };
    Ok(op::Query::query(name, record))
}

fn encode(id: u16, asked: &op::Query) -> Result<Vec<u8>, Failure> {
    let mut message = Message::new(id, MessageType::Query, OpCode::Query);
    message.metadata.recursion_desired = true;
    message.add_query(asked.clone());
    message.to_vec().map_err(|error| Failure::Local(error.to_string()))
}

fn read_reply(bytes: &[u8], id: u16, asked: &op::Query) -> Result<Reply, Failure> {
    let malformed = |_| Failure::Protocol("a malformed reply".to_owned());
    let stray = || Failure::Protocol("a reply to another question".to_owned());

    let header = Header::from_bytes(bytes).map_err(malformed)?.metadata;
    if header.id != id || header.message_type != MessageType::Response {
        return Err(stray());
    }
    let rcode = match header.response_code {
        ResponseCode::NoError => Rcode::NoError,
        ResponseCode::NXDomain => Rcode::NxDomain,
        ResponseCode::ServFail => Rcode::ServFail,
        ResponseCode::Refused => Rcode::Refused,
        other => Rcode::Other(other.into()),
    };
    let mut reply = Reply { rcode, truncated: header.truncation, ..Reply::default() };
    // A truncated reply may be cut anywhere, and resolvers use none of it.
    if reply.truncated {
        return Ok(reply);
    }

    let message = Message::from_vec(bytes).map_err(malformed)?;
    let is_bare_error =
        message.queries.is_empty() && !matches!(rcode, Rcode::NoError | Rcode::NxDomain);
    if !is_bare_error && message.queries.first() != Some(asked) {
        return Err(stray());
    }
    let records = message.answers.iter().filter(|record| record.record_type() == asked.query_type);
    for record in records.take(MAX_RECORDS) {
        match &record.data {
            RData::A(address) => reply.addresses.push(IpAddr::V4(address.0)),
            RData::AAAA(address) => reply.addresses.push(IpAddr::V6(address.0)),
            RData::PTR(name) => {
                let name = name.0.to_lowercase().to_ascii();
                reply.pointer = Some(printable(name.trim_end_matches('.')));
            }
            _ => {}
        }
    }
    Ok(reply)
}

/// Without EDNS a reply should stop at 512 bytes, but not every server does.
const MAX_DATAGRAM: usize = 4_096;
const MAX_STRAY_DATAGRAMS: usize = 32;
const MAX_RECORDS: usize = 64;

#[cfg(test)]
mod tests {
    use hickory_proto::rr::{Record, rdata::A};
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    fn question(name: &str) -> Question {
        Question {
            server: ([127, 0, 0, 1], 53).into(),
            transport: Transport::Udp,
            record: RecordType::A,
            name: name.to_owned(),
        }
    }

    fn reply_for(name: &str, id: u16) -> Vec<u8> {
        let asked = wire_question(&question(name)).unwrap();
        let mut message = Message::response(id, OpCode::Query);
        message.add_answer(Record::from_rdata(
            asked.name.clone(),
            5,
            RData::A(A::new(10, 0, 0, 1)),
        ));
        message.add_query(asked);
        message.to_vec().unwrap()
    }

    #[test]
    fn takes_only_the_reply_to_its_own_question() {
        let parse = |name, id| parse_reply(&reply_for(name, id), 7, &question("a.test"));
        assert_eq!(parse("A.Test", 7).unwrap().addresses, [IpAddr::from([10, 0, 0, 1])]);
        assert!(parse("a.test", 8).is_err());
        assert!(parse("b.test", 7).is_err());
    }

    #[test]
    fn a_truncated_reply_may_be_cut_mid_record() {
        let mut bytes = reply_for("a.test", 7);
        bytes[2] |= 0x02;
        bytes.pop();
        assert!(parse_reply(&bytes, 7, &question("a.test")).unwrap().truncated);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn damage_never_yields_an_address_of_another_family(at in 0..40usize, byte: u8) {
            let mut bytes = reply_for("a.test", 7);
            bytes[at] = byte;
            if let Ok(reply) = parse_reply(&bytes, 7, &question("a.test")) {
                prop_assert!(reply.addresses.iter().all(IpAddr::is_ipv4));
            }
        }
    }
}
