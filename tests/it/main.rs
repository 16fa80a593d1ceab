//! All tests are one program, since each would link the whole of the AWS SDK.

mod classifier;
mod cli;
mod control_plane;
mod dns;
mod gate;
mod inputs;
mod namespaces;
mod ownership;
mod protocol;
mod reports;
mod runtime;
mod scale;
mod seeded;
mod takeover;
mod templates;

mod prelude {
    pub use eks_teardown_sim::Controller::*;
    pub use eks_teardown_sim::Fate::*;
    pub use eks_teardown_sim::account::Item;
    pub use eks_teardown_sim::scenes::*;
    pub use eks_teardown_sim::*;
    pub use serde_json::{Value, json};

    /// A world with both resources deployed as they come, once `build` has filled it.
    pub async fn deployed<T>(build: impl FnOnce(&World) -> T) -> (World, T) {
        deployed_with(json!({}), build).await
    }

    pub async fn deployed_with<T>(properties: Value, build: impl FnOnce(&World) -> T) -> (World, T) {
        let world = World::new(1);
        let built = build(&world);
        world.deploy("Sweep", properties.clone()).await;
        world.deploy("Drain", properties).await;
        assert_eq!(world.changes(), 0, "Create changed something");
        (world, built)
    }

    #[track_caller]
    pub fn assert_failed(answer: &Answer, naming: &[&str]) {
        assert!(!answer.succeeded, "it should have failed");
        assert!(naming.iter().all(|text| answer.reason.contains(text)), "{naming:?} should be in: {}", answer.reason);
    }

    #[track_caller]
    pub fn assert_nothing_done(world: &World, answer: &Answer) {
        assert!(answer.succeeded, "{}", answer.reason);
        assert_eq!(world.changes(), 0, "something was changed");
    }
}
