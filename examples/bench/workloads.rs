//! What is timed. Each world gets AWS's realistic delays, drawn from the run's seed.

use eks_teardown_sim::Fate::{Drained, Stays, Swept};
use eks_teardown_sim::scenes::{CNI, OWNED};
use eks_teardown_sim::{CLUSTER, Controller, VPC, World};
use serde_json::json;
use std::fmt;

#[derive(Clone, Copy)]
pub struct Workload {
    pub name: &'static str,
    pub function: &'static str,
    /// What the target allows beyond the floor and its margins: 10 s for a controller that is stuck.
    pub stall: f64,
    pub build: fn(&World),
}

impl fmt::Display for Workload {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}, {}", self.function, self.name)
    }
}

const fn drain(name: &'static str, build: fn(&World)) -> Workload {
    Workload { name, function: "Drain", stall: 0.0, build }
}

const fn sweep(name: &'static str, build: fn(&World)) -> Workload {
    Workload { name, function: "Sweep", stall: 0.0, build }
}

pub const WORKLOADS: [Workload; 11] = [
    drain("nothing to do", |_| ()),
    sweep("nothing to do", |_| ()),
    drain("one Ingress", |world| services(world, Controller::Working, 1)),
    drain("30 Services", |world| services(world, Controller::Working, 30)),
    drain("dead controller", |world| services(world, Controller::Absent, 3)),
    Workload { stall: 10.0, ..drain("stuck controller", |world| services(world, Controller::Stuck, 3)) },
    drain("crowded account", crowded),
    drain("large", |world| large_cluster(world, 1)),
    sweep("large", |world| large_remains(world, 1)),
    drain("ten times", |world| large_cluster(world, 10)),
    sweep("ten times", |world| large_remains(world, 10)),
];

pub fn services(world: &World, controller: Controller, count: usize) {
    world.controllers(controller);
    for number in 0..count {
        let path = format!("default/app-{number}");
        if count == 1 {
            world.ingress(&path, Drained)
        } else {
            world.service(&path, Drained)
        };
    }
}

/// 5,000 strangers' resources, half of them in the cluster's VPC.
pub fn crowded(world: &World) {
    services(world, Controller::Working, 1);
    world.setting().cluster = "blog".into();
    for _ in 0..2 {
        for _ in 0..250 {
            let made = world.load_balancer("app", "theirs", "elbv2.k8s.aws/cluster=N", Stays);
            world.pod_interface(CNI, &made.group, Some(&world.instance(OWNED, Stays)), Stays);
            (0..2).for_each(|_| drop(world.interface("", "", &[&made.group], None, Stays)));
        }
        world.vpc();
    }
    world.setting().vpc = VPC.into();
    world.setting().cluster = CLUSTER.into();
}

/// 100 load balancers, 300 nodes, 1,000 pod ENIs, 200 groups, and 10,000 unrelated Services.
fn large_cluster(world: &World, scale: usize) {
    // A scripted controller uses no rate limit, so a working one would beat the floor.
    services(world, Controller::Absent, 100 * scale);
    let nodes = world.karpenter(300 * scale, Drained);
    let groups: Vec<_> = (0..100 * scale).map(|_| world.group("pods", OWNED, Swept)).collect();
    for (node, group) in nodes.iter().cycle().zip(groups.iter().cycle()).take(1000 * scale) {
        world.pod_interface(CNI, group, Some(node), Swept);
    }
    for number in 0..10_000 {
        let metadata = json!({
            "namespace": "default",
            "name": format!("internal-{number}"),
            "annotations": { "note": "x".repeat(500) }
        });
        let spec = json!({ "ports": [{ "port": 80 }] });
        world.object(json!({ "apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": spec }), Stays);
    }
}

/// The same, left behind by a cluster that was never drained.
fn large_remains(world: &World, scale: usize) {
    (0..100 * scale).for_each(|_| drop(world.load_balancer("net", "app", "elbv2.k8s.aws/cluster=N", Swept)));
    (0..300 * scale).for_each(|_| drop(world.instance(OWNED, Swept)));
    for _ in 0..100 * scale {
        let group = world.group("pods", OWNED, Swept);
        (0..10).for_each(|_| drop(world.pod_interface(CNI, &group, None, Swept)));
    }
}
