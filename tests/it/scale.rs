//! Large clusters: checks that outlast an invocation, and work that grows no faster than the job.

use crate::prelude::*;
use eks_teardown::aws::Aws;
use eks_teardown::clock::Clock;
use eks_teardown::engine::Teardown;
use eks_teardown::plan::{Memory, Phase, Policy};

/// A Service that has moved to another cluster's node, or to its pod in another VPC.
fn moved(world: &World, name: &str, is_remote: bool) -> Made {
    world.setting().cluster = "green".into();
    let mut target = world.node();
    if is_remote {
        world.vpc();
        let pod = world.pod_interface(CNI, &world.node_group(), None, Stays);
        target = world.aws().item(&pod).address.clone();
        world.setting().vpc = VPC.into();
    }
    world.setting().cluster = CLUSTER.into();
    let made = world.service(&format!("default/{name}"), Stays);
    world.aws().item(made.target_group.as_ref().unwrap()).targets = vec![target];
    made
}

/// Checking them all takes longer than the function may run.
async fn many_services(fate: Fate) -> (World, Vec<Made>) {
    let (world, made) = deployed(|world| {
        world.setting().linger = (5.0, 5.0);
        world.controllers(Absent);
        // ELB's limit lets the first be checked in one invocation, and the last in another.
        for (name, is_remote) in [("a", false), ("a-remote", true), ("z", false), ("z-remote", true)] {
            moved(world, name, is_remote);
        }
        (0..110).map(|number| world.service(&format!("default/m-{number:03}"), fate)).collect()
    })
    .await;
    world.lambda().timeout = seconds(20.0);
    (world, made)
}

#[tokio::test(start_paused = true)]
async fn checks_that_outlast_the_function_go_on_in_the_next_and_keep_their_vetoes() {
    let (world, _) = many_services(Drained).await;
    assert!(world.drain().await.took < seconds(150.0));
}

#[tokio::test(start_paused = true)]
async fn protection_that_one_invocation_saw_stops_the_next() {
    let (world, made) = many_services(Stays).await;
    world.aws().item(&made[0].balancer).protected = true;
    world.lambda().invocations = 0;
    assert_failed(&world.delete("Drain").await, &["deletion protection"]);
    assert!(world.lambda().invocations > 1);
    assert_eq!(world.changes(), 0);
}

#[tokio::test(start_paused = true)]
async fn a_load_balancers_checks_are_handed_on_for_ten_minutes_and_an_instances_for_good() {
    for (age, expected) in [(590.0, [0, 0, 0]), (610.0, [1, 1, 0])] {
        let (world, (web, node)) =
            deployed(|world| (world.load_balancer("net", "web", LBC, Swept), world.instance(OWNED, Swept))).await;
        world.aws().delete_cluster(CLUSTER);
        world.aws().stack(STACK).status = "DELETE_IN_PROGRESS";
        let checks = json!({ "since": world.now() - seconds(age),
            "instance_protection": { &node: false },
            "load_balancer_protection": { &web.balancer: false },
            "harmless_target_groups": [web.target_group],
        });
        let mut event = world.event("Delete", "Sweep");
        event["EksTeardownContinuation"] = json!({
            "version": 1, "hops": 1, "started_at": world.now() - seconds(1000.0), "memory": { "checks": checks },
        });
        assert!(world.request(event).await.succeeded);
        let checks = ["DescribeLoadBalancerAttributes", "DescribeTargetHealth", "DescribeInstanceAttribute"];
        let made = checks.map(|check| world.aws().calls.iter().filter(|call| call.action.ends_with(check)).count());
        assert_eq!(made, expected, "after {age} s");
    }
}

#[tokio::test(start_paused = true)]
async fn a_short_function_finishes_its_checks_late_in_a_request_and_with_everything_protected() {
    let (world, ()) = deployed_with(json!({ "OverrideDeletionProtection": true }), |world| {
        world.setting().linger = (5.0, 5.0);
        for _ in 0..220 {
            let made = world.load_balancer("app", "web", LBC, Swept);
            let mut aws = world.aws();
            aws.item(&made.balancer).protected = true;
            aws.vanish(&made.target_group.unwrap());
        }
    })
    .await;
    world.lambda().timeout = seconds(20.0);
    world.aws().clusters.get_mut(CLUSTER).unwrap().status = "DELETING";
    world.aws().later(seconds(700.0), |aws| aws.delete_cluster(CLUSTER));
    let answer = world.delete("Sweep").await;
    assert!(answer.succeeded && answer.unswept.is_empty(), "{}", answer.reason);
}

/// The number of steps in all of a sweep's plans together.
async fn planning_for(interfaces: usize) -> usize {
    let world = World::new(1);
    (0..interfaces).for_each(|_| drop(world.pod_interface(CNI, &world.node_group(), None, Swept)));
    world.aws().delete_cluster(CLUSTER);
    let config = world.sdk_config();
    let (aws, policy) = (Aws::new(&config), Policy::new(Phase::Sweep, CLUSTER, REGION, VPC));
    let mut teardown = Teardown::new(&aws, None, policy, Memory::default(), Clock::start(&config));
    let mut steps = 0;
    teardown.preview().await.unwrap();
    teardown.run(&mut |plan| steps += plan.steps.len()).await.unwrap();
    assert_eq!(world.left(&[Swept]), [""; 0]);
    steps
}

#[tokio::test(start_paused = true)]
async fn planning_grows_in_step_with_the_resources() {
    let (small, large) = (planning_for(400).await, planning_for(2000).await);
    assert!(large < 7 * small, "{small} steps were planned, and {large} for five times as much");
}
