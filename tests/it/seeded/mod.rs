//! Random worlds, judged by the record of who made each resource, and a kill at every call of a teardown.

mod generator;

use crate::prelude::*;
use generator::{Design, generate};
use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

/// Runs each case on a paused clock of its own, on every core, and names the one that fails.
fn each<T: Send>(cases: std::ops::Range<u64>, repeat: &str, run: impl AsyncFn(u64) -> T + Sync) -> Vec<T> {
    let threads = std::thread::available_parallelism().map_or(1, usize::from);
    let one = |case| {
        // The SDK draws its retry jitter from this.
        fastrand::seed(case);
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
        catch_unwind(AssertUnwindSafe(|| runtime.block_on(run(case)))).unwrap_or_else(|panic| {
            eprintln!("{}", repeat.replace("{}", &case.to_string()));
            resume_unwind(panic)
        })
    };
    std::thread::scope(|scope| {
        let share = |thread| cases.clone().skip(thread).step_by(threads).map(one).collect::<Vec<_>>();
        let workers: Vec<_> = (0..threads)
            .map(|thread| {
                std::thread::Builder::new().stack_size(16 << 20).spawn_scoped(scope, move || share(thread)).unwrap()
            })
            .collect();
        workers.into_iter().flat_map(|worker| worker.join().unwrap_or_else(|panic| resume_unwind(panic))).collect()
    })
}

/// Deletes the stack and checks the invariants. Returns what occurred.
async fn tear_down(world: &World, design: Design) -> BTreeSet<&'static str> {
    let Design { mut occurred, halts, blocked, dry_run, .. } = design;
    if dry_run || halts {
        assert_eq!(world.delete("Drain").await.succeeded, dry_run);
        world.aws().delete_cluster(CLUSTER);
        assert_eq!(world.delete("Sweep").await.succeeded, dry_run);
        assert_eq!(world.changes(), 0);
        return occurred;
    }
    if design.drains {
        world.drain().await;
    }
    if blocked {
        world.aws().delete_cluster(CLUSTER);
        let answer = world.delete("Sweep").await;
        assert_failed(&answer, &["RDSNetworkInterface"]);
        assert_eq!(answer.unswept, [""; 0]);
        world.assert_safe().await;
    } else {
        world.sweep().await;
    }
    occurred.extend(&world.aws().faults.struck);
    occurred.extend(design.takeover.filter(|_| design.drains && !world.taken_over().is_empty()));
    occurred
        .extend(world.aws().calls.iter().any(|call| call.action == "lambda:InvokeFunction").then_some("continuation"));
    occurred
}

#[test]
fn random_worlds_keep_the_invariants() {
    let range = std::env::var("SEEDS").unwrap_or("0..300".into());
    let seed = |text: &str| text.parse::<u64>().expect("SEEDS is one seed, or FIRST..END");
    let (first, end) =
        range.split_once("..").map_or_else(|| (seed(&range), seed(&range) + 1), |(a, b)| (seed(a), seed(b)));
    let runs = each(first..end, "To repeat it: SEEDS={} cargo test --test it random_worlds", async |seed| {
        let world = World::new(seed);
        let design = generate(&world, seed).await;
        tear_down(&world, design).await
    });
    let occurred: BTreeSet<_> = runs.into_iter().flatten().collect();
    let missing: Vec<_> = generator::MUST_OCCUR.split(", ").filter(|it| !occurred.contains(it)).collect();
    // A single world is for repeating a failure.
    assert!(end - first == 1 || missing.is_empty(), "these never occurred: {missing:?}");
}

async fn killed(kill: Option<Kill>) -> usize {
    let world = World::new(1);
    world.setting().linger = (2.0, 4.0);
    world.setting().shutdown = (2.0, 2.0);
    let zone = world.shop(Absent);
    world.karpenter(1, Drained);
    world.dead_webhook("vingress.elbv2.k8s.aws", "ingresses", "UPDATE");
    // Nothing but the notes ties this one's ENIs to the cluster once it is gone.
    let bare = world.service("default/bare", Drained);
    world.aws().stack(STACK).resource("Vpc").deletion_policy = Some("Retain");
    for id in &bare.interfaces {
        let mut aws = world.aws();
        (aws.item(id).groups, aws.item(id).outlives_parent) = (Vec::new(), true);
    }
    for which in ["Sweep", "Drain"] {
        world.deploy(which, json!({ "HostedZoneIds": zone })).await;
    }
    world.lambda().calls = 0;
    world.lambda().kill = kill;
    world.drain().await;
    world.sweep().await;
    world.lambda().calls
}

#[test]
fn a_kill_before_or_after_any_call_changes_no_outcome() {
    let calls = each(0..1, "The teardown failed with no kill", async |_| killed(None).await)[0] as u64;
    assert!(calls > 100);
    println!("{calls} calls");
    each(1..calls + 1, "It was killed before call {}", async |call| killed(Some(Kill::Before(call as usize))).await);
    each(1..calls + 1, "It was killed after call {}", async |call| killed(Some(Kill::After(call as usize))).await);
}
