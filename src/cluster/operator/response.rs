//! Reads the API server's responses, up to a limit.

use std::pin::pin;

use bytes::Bytes;
use http::{Response, StatusCode, header};
use http_body_util::BodyExt;
use jiff::Timestamp;

use super::error::{Error, refusal, root_cause};

/// The body of a successful response.
pub struct Reply {
    pub body: Bytes,
    /// The sender's clock, from its `Date` header.
    pub sent: Option<Timestamp>,
}

/// The body of a success, or the error that any other status stands for.
pub async fn read<B>(response: Response<B>, limit: usize) -> Result<Reply, Error>
where
    B: hyper::body::Body<Data = Bytes, Error: std::error::Error + 'static>,
{
    match collect(response, limit).await? {
        (status, reply) if status.is_success() => Ok(reply),
        (status, reply) => Err(refusal(status.as_u16(), &reply.body)),
    }
}

/// The status and the body, whatever the status.
pub async fn collect<B>(response: Response<B>, limit: usize) -> Result<(StatusCode, Reply), Error>
where
    B: hyper::body::Body<Data = Bytes, Error: std::error::Error + 'static>,
{
    let status = response.status();
    let sent = text_of(&response, header::DATE)
        .and_then(|date| httpdate::parse_http_date(date).ok())
        .and_then(|time| Timestamp::try_from(time).ok());
    let mut body = pin!(response.into_body());
    let announced = usize::try_from(body.size_hint().lower()).unwrap_or(usize::MAX);
    if announced > limit {
        return Err(Error::TooLarge(limit));
    }
    let mut bytes = Vec::with_capacity(announced);
    while let Some(frame) = body.frame().await {
        let frame = frame.map_err(|error| Error::Unavailable(root_cause(&error)))?;
        let data = frame.into_data().unwrap_or_default();
        if bytes.len() + data.len() > limit {
            return Err(Error::TooLarge(limit));
        }
        bytes.extend_from_slice(&data);
    }
    Ok((status, Reply { body: bytes.into(), sent }))
}

pub fn text_of<B>(response: &Response<B>, name: header::HeaderName) -> Option<&str> {
    response.headers().get(name)?.to_str().ok()
}

/// Escapes a name for a URL.
pub fn segment(name: &str) -> String {
    url::form_urlencoded::byte_serialize(name.as_bytes()).collect()
}
