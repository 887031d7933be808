//! What Argo CD does to a whole stack of samples.

use crate::argocd::sync_and_replace;
use crate::stage::{Named, Scene};

pub async fn sync_replace_and_prune(scene: &Scene, stack: &[Named<'_>]) {
    scene.apply_samples(stack).await;
    scene.all_ready(stack).await;
    let writes = || scene.proxy.calls().iter().filter(|call| call.is_write()).count();
    let made = writes();
    sync_and_replace(&scene.cluster, &Vec::from_iter(stack.iter().map(|(kind, _)| scene.sample(kind)))).await;
    assert_eq!(writes(), made);
    // In the foreground, the Secrets that an object owns are deleted before its resource is.
    let kinds = Vec::from_iter(stack.iter().map(|(kind, _)| *kind)).join(",");
    scene.cluster.kubectl(&["delete", &kinds, "--all", "--cascade=foreground", "--wait=false"]).await;
    scene.gone(stack).await;
}
