//! What runs on a server, as the lab's stand-in has it: `lab_boot` is the seconds that it takes to come up, and on the
//! flavor or the image in `lab_dead_on` it never does. Its console keeps the lines of earlier boots.

use std::time::Duration;

use jiff::Timestamp;

use super::server::Server;

pub struct Boot {
    at: Timestamp,
    up_at: Option<Timestamp>,
    down_at: Option<Timestamp>,
}

impl Server {
    pub fn start_guest(&mut self, now: Timestamp) {
        let seconds = self.metadata.get("lab_boot").and_then(|it| it.parse().ok()).unwrap_or(0);
        let dead_on = self.metadata.get("lab_dead_on");
        let is_dead = dead_on.is_some_and(|it| *it == self.flavor.name || Some(it) == self.image.as_ref());
        self.boots.push(Boot {
            at: now,
            up_at: (!is_dead).then(|| now + Duration::from_secs(seconds)),
            down_at: None,
        });
    }

    pub fn stop_guest(&mut self, now: Timestamp) {
        if let Some(boot) = self.boots.last_mut().filter(|it| it.down_at.is_none()) {
            boot.down_at = Some(now);
            boot.up_at.take_if(|it| *it > now);
        }
    }

    pub fn serves_at(&self, time: Timestamp) -> bool {
        self.boots
            .iter()
            .any(|it| it.up_at.is_some_and(|it| it <= time) && it.down_at.is_none_or(|it| time < it))
    }

    pub fn console(&self, now: Timestamp) -> String {
        let lines = |Boot { at, up_at, .. }: &Boot| {
            let up = up_at.filter(|it| *it <= now).map(|it| format!("[{it}] the guest is up\n"));
            format!("[{at}] booting\n{}", up.unwrap_or_default())
        };
        self.boots.iter().map(lines).collect()
    }
}
