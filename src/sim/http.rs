//! The least of HTTP/1.1: the head of one request, and one response.

use std::{io, time::SystemTime};

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

/// The head of a request.
#[derive(Clone, Debug)]
pub struct HttpRequest {
    pub method: String,
    /// A path, or for a proxy a URL or `host:port`.
    pub target: String,
    pub headers: Vec<(String, String)>,
}

impl HttpRequest {
    /// Reads not a byte past the head, because what follows `CONNECT` belongs to the tunnel.
    pub async fn read(stream: &mut (impl AsyncRead + Unpin)) -> io::Result<Self> {
        let mut stream = stream.take(MAX_HEAD_BYTES);
        let mut head = Vec::new();
        while !head.ends_with(b"\r\n\r\n") {
            head.push(stream.read_u8().await?);
            if !head[0].is_ascii_uppercase() {
                return Err(io::ErrorKind::InvalidData.into());
            }
        }
        let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
        let mut request = httparse::Request::new(&mut headers);
        request.parse(&head).map_err(|error| io::Error::new(io::ErrorKind::InvalidData, error))?;
        let headers = request.headers.iter().map(|header| {
            (header.name.to_owned(), String::from_utf8_lossy(header.value).into_owned())
        });
        Ok(Self {
            method: request.method.unwrap_or_default().to_owned(),
            target: request.path.unwrap_or_default().to_owned(),
            headers: headers.collect(),
        })
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        let (_, value) = self.headers.iter().find(|(known, _)| known.eq_ignore_ascii_case(name))?;
        Some(value)
    }
}

/// A response without a body.
#[derive(Clone, Debug)]
pub struct HttpResponse {
    pub status: u16,
    pub date: SystemTime,
    pub headers: Vec<(&'static str, String)>,
}

impl HttpResponse {
    pub fn new(status: u16) -> Self {
        Self { status, date: SystemTime::now(), headers: Vec::new() }
    }

    pub fn dated(mut self, date: SystemTime) -> Self {
        self.date = date;
        self
    }

    pub fn with_header(mut self, name: &'static str, value: impl Into<String>) -> Self {
        self.headers.push((name, value.into()));
        self
    }

    /// Sends it and ends the connection.
    pub async fn send(&self, stream: &mut (impl AsyncWrite + Unpin)) -> io::Result<()> {
        let (status, date) = (self.status, httpdate::fmt_http_date(self.date));
        let mut head = format!("HTTP/1.1 {status} \r\nDate: {date}\r\n");
        head.extend(self.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")));
        head.push_str("Content-Length: 0\r\nConnection: close\r\n\r\n");
        stream.write_all(head.as_bytes()).await?;
        stream.shutdown().await
    }
}

const MAX_HEAD_BYTES: u64 = 16 * 1024;
const MAX_HEADERS: usize = 32;
