//! Keeps failed proxy logins few, however many targets share the proxy and its password.

use std::{
    cell::{Cell, RefCell},
    pin::pin,
    rc::Rc,
    time::Duration,
};

use jiff::Timestamp;
use tokio::{sync::Mutex, time::timeout};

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
    /// The last refusal, which stands in for every connection until its pause is over.
    refusal: RefCell<Option<(Attempt, Pause)>>,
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
        if !login.is_accepted.get() {
            let _turn = login.turn.lock().await;
            if let Some((refused, pause)) = &*login.refusal.borrow()
                && !pause.is_over(Timestamp::now())
            {
                return refused.clone();
            }
            if !login.is_accepted.get() {
                match timeout(time_limit, &mut connect).await {
                    Ok(attempt) => return login.record(attempt),
                    // A refusal comes quickly. This is another fault, which every target must measure.
                    Err(_) => login.is_accepted.set(true),
                }
            }
        }
        login.record(connect.await)
    }

    /// Set while the target's connections are being held back.
    pub fn pause(&self, target: &Target) -> Option<Pause> {
        self.of(target)?.refusal.borrow().as_ref().map(|(_, pause)| *pause)
    }

    /// Lets each refused login be tried once more now.
    pub fn end_pauses(&self) {
        for (_, login) in self.0.borrow().iter() {
            login.refusal.borrow_mut().iter_mut().for_each(|(_, pause)| pause.end());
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
    fn record(&self, attempt: Attempt) -> Attempt {
        let (now, mut refusal) = (Timestamp::now(), self.refusal.borrow_mut());
        let last = refusal.as_ref().map(|(_, pause)| *pause);
        if attempt.failure_at(Step::Proxy).is_some_and(|cause| cause.is_about_credentials()) {
            self.is_accepted.set(false);
            // Connections that were under way together lengthen the pause only once.
            if last.is_none_or(|pause| pause.is_over(now)) {
                *refusal = Some((attempt.clone(), Pause::after(last, Penalty::FailedLogin, now)));
            }
        } else if attempt.failure_at(Step::Connect).is_none() {
            self.is_accepted.set(true);
            *refusal = None;
        }
        attempt
    }
}

/// Passwords change with the config, so the oldest are forgotten.
const MAX_LOGINS: usize = 64;
