//! The benchmark. Run it with `scripts/bench`, which builds and installs what it needs.

mod floor;
mod peers;
mod workloads;

use eks_teardown_sim::{CLUSTER, World};
use floor::Order;
use itertools::Itertools;
use serde_json::json;
use std::path::PathBuf;
use std::thread;
use workloads::{WORKLOADS, Workload};

fn program(name: &str) -> PathBuf {
    std::env::current_exe().unwrap().ancestors().nth(2).unwrap().join(name)
}

fn runtime(paused: bool) -> tokio::runtime::Runtime {
    tokio::runtime::Builder::new_current_thread().enable_all().start_paused(paused).build().unwrap()
}

/// The largest share of a published refill rate that listings used, over the whole run.
fn polling_share(world: &World, took: f64) -> f64 {
    let aws = world.aws();
    let listings = aws.calls.iter().filter_map(|call| match call.action.split_once(':')? {
        ("elasticloadbalancing", "DescribeLoadBalancers" | "DescribeTargetGroups") => Some(("elb", 40, 10)),
        ("ec2", action) if action.starts_with("Describe") && !action.ends_with("Attribute") => Some((action, 100, 20)),
        _ => None,
    });
    let shares = listings
        .counts()
        .into_iter()
        .map(|((_, burst, refill), calls)| calls as f64 / (f64::from(burst) + f64::from(refill) * took));
    shares.fold(0.0, f64::max)
}

/// On the paused clock the library runs in process. In real time the release build runs, cold, on loopback.
async fn measure(workload: Workload, seed: u64, paused: bool) -> String {
    let Workload { function, stall, build, .. } = workload;
    let world = World::new(seed);
    build(&world);
    if !paused {
        world.serve().await;
    }
    world.deploy(function, json!({})).await;
    world.lambda().program = (!paused).then(|| program("eks-teardown-lambda"));
    let is_drain = function == "Drain";
    if !is_drain {
        world.aws().delete_cluster(CLUSTER);
    }
    world.aws().calls.clear();
    floor::deal_delays(&world, is_drain);
    let [floor, with_foresight] =
        [Order::Dealt, Order::LongestFirst].map(|order| floor::floor(&world, is_drain, order));
    let took = if is_drain { world.drain().await } else { world.sweep().await }.took.as_secs_f64();

    let target = 1.05 * floor + 1.0 + if is_drain { 2.0 + stall } else { 0.0 };
    let (calls, throttled) = {
        let calls = &world.aws().calls;
        (calls.len(), calls.iter().filter(|call| call.was_throttled()).count())
    };
    let usage = world.lambda().usage;
    let usage = if paused {
        " | ".into()
    } else {
        format!("{:.2} | {:.0}", usage.processor.as_secs_f64(), usage.peak_kb as f64 / 1024.0)
    };
    format!(
        "| {workload} | {took:.1} | {floor:.1} | {:.2} | {} | {with_foresight:.1} | {calls} | {throttled} | {:.0}% | {usage} |",
        took / floor,
        if took <= target { "yes" } else { "NO" },
        100.0 * polling_share(&world, took),
    )
}

fn main() {
    let flag = |name: &str| std::env::args().any(|argument| argument == name);
    let seed = std::env::var("SEED")
        .map_or_else(|_| fastrand::u64(..1_000_000), |seed| seed.parse().expect("SEED is a number"));
    let only = std::env::var("ONLY").ok();
    println!("Simulated AWS, seed {seed}.");
    if !flag("--paused") && only.is_none() {
        runtime(false).block_on(async {
            peers::beside_kubectl(seed).await;
            peers::command_line(seed).await;
        });
    }
    for paused in [true, false].into_iter().filter(|paused| *paused || !flag("--paused")) {
        println!("\n{}:\n", if paused { "On the paused clock" } else { "In real time" });
        println!(
            "| Workload | Answer, s | Floor, s | Ratio | On target | With foresight, s | Calls \
             | Throttled | Listing rate | Processor, s | Peak, MB |"
        );
        println!("{}|", "|---".repeat(11));
        let chosen = WORKLOADS.into_iter().filter(|workload| match &only {
            Some(words) => workload.to_string().contains(words),
            None => paused || flag("--long") || workload.name != "ten times",
        });
        let run = move |workload| runtime(paused).block_on(measure(workload, seed, paused));
        // In real time they mostly wait, so they run side by side, and start apart.
        let threads = chosen.map(|workload| {
            thread::sleep(std::time::Duration::from_secs(if paused { 0 } else { 3 }));
            thread::Builder::new().stack_size(16 << 20).spawn(move || run(workload)).unwrap()
        });
        threads.collect_vec().into_iter().for_each(|thread| println!("{}", thread.join().unwrap()));
    }
}
