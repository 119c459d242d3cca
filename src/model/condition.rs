//! A verdict in the form that Kubernetes keeps on a Node.

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Condition {
    /// Its `type`.
    pub kind: &'static str,
    /// `None` is `Unknown`.
    pub is_healthy: Option<bool>,
    pub reason: String,
    pub message: String,
    /// The codes and targets behind it. The message's figures drift; only a change here is news.
    pub causes: Vec<(String, Option<String>)>,
}

impl Condition {
    pub fn status(&self) -> &'static str {
        match self.is_healthy {
            Some(true) => "True",
            Some(false) => "False",
            None => "Unknown",
        }
    }

    pub fn says_the_same_as(&self, other: &Self) -> bool {
        (self.kind, self.is_healthy, &self.causes) == (other.kind, other.is_healthy, &other.causes)
    }
}
