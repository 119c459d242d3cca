//! Keeps failed proxy logins few, however many targets share the proxy and its password.
//!
//! A proxy may refuse a login for one destination only. So each target waits out its own refusal,
//! and all wait only once two are refused with no sign that the password works.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeMap,
    pin::pin,
    rc::Rc,
    time::Duration,
};

use jiff::Timestamp;
use tokio::{
    sync::Mutex,
    time::{sleep, timeout},
};

use crate::{
    diagnose::pause::{Pause, Penalty},
    model::{Attempt, Proxy, Step, Target, Via},
};

#[derive(Default)]
pub struct Logins(RefCell<Vec<(Proxy, Rc<Login>)>>);

/// What is known about one password at one proxy.
#[derive(Default)]
struct Login {
    /// Until then, connections take turns.
    is_accepted: Cell<bool>,
    turn: Mutex<()>,
    /// The refusal that holds back every target.
    shared: RefCell<Option<Refusal>>,
    /// By target: its own last refusal.
    own: RefCell<BTreeMap<String, Refusal>>,
}

/// A refused connection, which stands in for further ones until its pause is over.
#[derive(Clone)]
struct Refusal {
    attempt: Attempt,
    pause: Pause,
    /// The proxy has since accepted the same password for another target.
    is_for_one_target: bool,
}

impl Logins {
    /// Makes the connection, unless its proxy has lately refused the same login. One whose turn it is
    /// holds up the others for at most `time_limit`.
    pub async fn guard(
        &self,
        target: &Target,
        time_limit: Duration,
        connect: impl Future<Output = Attempt>,
    ) -> Attempt {
        let Some(login) = self.of(target) else { return connect.await };
        let mut connect = pin!(connect);
        // Otherwise a target that the proxy always refuses could take every retry.
        if login.shared.borrow().is_some() && login.own.borrow().contains_key(&target.name) {
            sleep(HEAD_START).await;
        }
        let turn = if login.is_accepted.get() { None } else { Some(login.turn.lock().await) };
        if let Some(refusal) =
            login.refusal(target).filter(|it| !it.pause.is_over(Timestamp::now()))
        {
            return refusal.attempt;
        }
        if !login.is_accepted.get() {
            match timeout(time_limit, &mut connect).await {
                Ok(attempt) => return login.record(target, attempt),
                // A refusal comes quickly. This is another fault, which every target must measure.
                Err(_) => login.is_accepted.set(true),
            }
        }
        drop(turn);
        login.record(target, connect.await)
    }

    /// Set while the target's connections are being held back.
    pub fn pause(&self, target: &Target) -> Option<Pause> {
        Some(self.of(target)?.refusal(target)?.pause)
    }

    /// Lets each refused login be tried once more now.
    pub fn end_pauses(&self) {
        for (_, login) in self.0.borrow().iter() {
            let (mut shared, mut own) = (login.shared.borrow_mut(), login.own.borrow_mut());
            shared.iter_mut().chain(own.values_mut()).for_each(|refusal| refusal.pause.end());
        }
    }

    fn of(&self, target: &Target) -> Option<Rc<Login>> {
        let Via::Proxy(proxy @ Proxy { credentials: Some(_), .. }) = &target.via else {
            return None;
        };
        let mut logins = self.0.borrow_mut();
        let is_same = |known: &Proxy| {
            (&known.host, known.port, &known.credentials)
                == (&proxy.host, proxy.port, &proxy.credentials)
        };
        if let Some((_, login)) = logins.iter().find(|(known, _)| is_same(known)) {
            return Some(Rc::clone(login));
        }
        let login = Rc::<Login>::default();
        logins.truncate(MAX_LOGINS - 1);
        logins.insert(0, (proxy.clone(), Rc::clone(&login)));
        Some(login)
    }
}

impl Login {
    /// The target's own refusal while its pause lasts, and otherwise the shared one.
    fn refusal(&self, target: &Target) -> Option<Refusal> {
        let (shared, own) = (self.shared.borrow(), self.own.borrow());
        let own = own.get(&target.name);
        own.filter(|it| !it.pause.is_over(Timestamp::now())).or(shared.as_ref()).or(own).cloned()
    }

    fn record(&self, target: &Target, attempt: Attempt) -> Attempt {
        let (mut shared, mut own) = (self.shared.borrow_mut(), self.own.borrow_mut());
        let last = own.remove(&target.name);
        if attempt.failure_at(Step::Proxy).is_some_and(|cause| cause.is_about_credentials()) {
            let refusal = Refusal::after(last, &attempt);
            if !refusal.is_for_one_target {
                self.is_accepted.set(false);
                if own.values().any(|other| !other.is_for_one_target) {
                    // A first pause has no length, and the other target's refusal has used that up.
                    let last = shared.take().unwrap_or_else(|| Refusal::after(None, &attempt));
                    *shared = Some(Refusal::after(Some(last), &attempt));
                }
            }
            if own.len() >= MAX_REFUSALS {
                own.pop_first();
            }
            own.insert(target.name.clone(), refusal);
        } else if attempt.failure_at(Step::Connect).is_none() {
            self.is_accepted.set(true);
            // After a refusal of all, the others try again at once: the account may have been mended.
            let was_shared = shared.take().is_some();
            for other in own.values_mut() {
                other.is_for_one_target = true;
                if was_shared {
                    other.pause.end();
                }
            }
        } else {
            own.extend(last.map(|refusal| (target.name.clone(), refusal)));
        }
        attempt
    }
}

impl Refusal {
    fn after(last: Option<Self>, attempt: &Attempt) -> Self {
        let now = Timestamp::now();
        match last {
            // Connections that were under way together lengthen the pause only once.
            Some(last) if !last.pause.is_over(now) => last,
            last => Self {
                attempt: attempt.clone(),
                pause: Pause::after(last.as_ref().map(|it| it.pause), Penalty::FailedLogin, now),
                is_for_one_target: last.is_some_and(|it| it.is_for_one_target),
            },
        }
    }
}

/// How long the targets that were refused themselves let the others go first.
const HEAD_START: Duration = Duration::from_millis(100);
/// Twice the most targets that a config can have.
const MAX_REFUSALS: usize = 1_000;
/// Passwords change with the config, so the oldest are forgotten.
const MAX_LOGINS: usize = 64;
