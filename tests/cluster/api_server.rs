//! The real API server dies and comes back. No other test could run meanwhile, so `make test` runs this last.

use serde_json::json;
use settle_sim::proxy::Fault;

use crate::stage::*;

#[tokio::test]
async fn it_dies_while_a_call_is_out() {
    let mut stage = Stage::simulated(Default::default()).await;
    // From here on only the watches can tell the operator anything.
    stage.operator.restart_with("SETTLE_POLL_INTERVAL", "1h");
    let id = stage.launch(json!({})).await;
    let resize = stage.inject("resize", Fault::HoldReply);
    stage.edit(json!({"flavorName": "medium"})).await;
    reached(&resize).await;

    run("tests/lab/kube-lab", &["kill-api"]).await;
    resize.release();
    stage.operator.logged("a call to Kubernetes failed").await;
    assert_eq!(stage.writes(), ["POST servers", "resize"], "nothing is sent that cannot be saved");
    run("tests/lab/kube-lab", &["start-api"]).await;

    stage.until_ready().await;
    stage.edit(json!({"flavorName": "large"})).await;
    stage.until_ready().await;
    assert_eq!(
        stage.cloud.actions(&id).await,
        ["create", "resize", "confirmResize", "resize", "confirmResize"]
    );
    assert_eq!(stage.operator.exit(), None);
    stage.clear().await;
}
