//! What a server has written to its console.

use reqwest::StatusCode;

use super::prelude::*;
use crate::gate::Reply;

impl OpenStack {
    /// As much as Nova keeps. `None` while the server is not running.
    pub async fn console(&self, server: &str) -> Result<Option<String>> {
        let body = json!({"os-getConsoleOutput": {}});
        let request = NOVA.call(Method::POST, &["servers", server, "action"]).body(body);
        let mut is_unsupported = false;
        let has_none = |reply: &Reply| {
            is_unsupported = reply.status == StatusCode::NOT_IMPLEMENTED;
            is_unsupported || matches!(reply.status, StatusCode::NOT_FOUND | StatusCode::CONFLICT)
        };
        let text = self.get_unless::<Option<String>>(&request, "output", has_none).await?;
        match is_unsupported {
            true => Err(Problem::new(Reason::NotPossible, "this server's hypervisor keeps no console log")),
            false => Ok(text.map(Option::unwrap_or_default)),
        }
    }
}
