//! SIGKILL at every write of a story.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use settle_sim::proxy::{Call, Fault};

use crate::stage::Scene;

#[derive(Clone, Copy, PartialEq)]
pub enum Crash {
    Never,
    /// The call is recorded, and never reaches the cloud.
    BeforeEachWrite,
    /// The cloud has the call, and its answer is never heard.
    AfterEachWrite,
}

/// Makes three tests of a story that takes a [`Crash`]. Attributes go to the one that would run by default.
macro_rules! under_every_crash {
    ($($(#[$attribute:meta])* $story:ident),*) => {$(
        mod $story {
            use crate::simulated_clouds::crashes::Crash;

            #[tokio::test]
            #[ignore = "left to `make test-all`"]
            async fn undisturbed() {
                super::$story(Crash::Never).await;
            }

            #[tokio::test]
            #[ignore = "left to `make test-all`"]
            async fn killed_before_every_write() {
                super::$story(Crash::BeforeEachWrite).await;
            }

            #[tokio::test]
            $(#[$attribute])*
            async fn killed_after_every_write() {
                super::$story(Crash::AfterEachWrite).await;
            }
        }
    )*};
}
pub(super) use under_every_crash;

impl Crash {
    /// Each distinct write is struck once, so that its second try can get through.
    pub async fn throughout(self, scene: &Scene, story: impl Future<Output = ()>) {
        let fault = match self {
            Self::Never => return story.await,
            Self::BeforeEachWrite => Fault::HoldRequest,
            Self::AfterEachWrite => Fault::HoldReply,
        };
        if self == Self::BeforeEachWrite {
            // Each kill is followed by a window of silence, which quick polls would only make dearer.
            scene.operator().restart_with("SETTLE_POLL_INTERVAL", "5s");
        }
        let struck = Arc::new(Mutex::new(HashSet::new()));
        let identity = |call: &Call| format!("{} {} {:?} {}", call.method, call.path, call.target, call.body);
        let arm = || {
            let struck = struck.clone();
            let is_new = move |call: &Call| call.is_write() && struck.lock().unwrap().insert(identity(call));
            scene.proxy.inject(is_new, fault.clone(), usize::MAX)
        };
        let mut trap = arm();
        let mut story = std::pin::pin!(story);
        loop {
            tokio::select! {
                biased;
                () = trap.reached() => {}
                () = &mut story => break,
            }
            scene.operator().kill();
            std::mem::replace(&mut trap, arm()).remove();
            scene.operator().start();
        }
        trap.remove();
        let writes = scene.proxy.calls().into_iter().filter(Call::is_write);
        assert_eq!(*struck.lock().unwrap(), writes.map(|call| identity(&call)).collect());
    }
}
