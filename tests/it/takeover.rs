//! Drain, and the controllers that it waits for or stands in for.

use crate::prelude::*;

async fn one_ingress(controller: Controller) -> (World, Made) {
    deployed(|world| {
        world.setting().linger = (40.0, 40.0);
        world.controllers(controller);
        world.ingress("default/web", Drained)
    })
    .await
}

#[tokio::test(start_paused = true)]
async fn a_working_controller_does_the_work_and_keeps_its_finalizer() {
    for controller in [Working, Hasty] {
        let (world, web) = one_ingress(controller).await;
        world.drain().await;
        assert!(world.taken_over().is_empty() && !world.aws().item(&web.balancer).touched);
        assert!(world.is_fenced("default").await);
    }
}

#[tokio::test(start_paused = true)]
async fn an_absent_controller_is_taken_over_at_once_and_a_stuck_one_after_ten_seconds() {
    for (controller, least) in [(Absent, 40.0), (Stuck, 50.0), (Dying, 50.0)] {
        let (world, web) = one_ingress(controller).await;
        let took = world.drain().await.took;
        assert_eq!(world.taken_over(), [web.path]);
        assert!(took > seconds(least) && took < seconds(least + 5.0), "{controller:?} took {took:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_backlog_is_deleted_in_aws_at_once_and_the_controller_keeps_its_finalizers() {
    let (world, ()) = deployed(|world| {
        world.setting().linger = (3.0, 3.0);
        world.controllers(Working);
        (0..60).for_each(|number| drop(world.service(&format!("default/s{number}"), Drained)));
    })
    .await;
    assert!(world.drain().await.took < seconds(40.0));
    assert!(world.taken_over().is_empty());
    let deletions = world.aws().calls.iter().filter(|call| call.action.ends_with("DeleteTargetGroup")).count();
    assert!(deletions < 45, "{deletions} calls, so it did not notice what the controller deleted");
}

#[tokio::test(start_paused = true)]
async fn an_unknown_finalizer_stays_and_does_not_fail_the_stack() {
    let (world, api) = deployed(|world| {
        world.controllers(Absent);
        let made = world.load_balancer("net", "api", &format!("{LBC} service.k8s.aws/stack=default/api"), Drained);
        world.fronting("Service", "default/api", &["service.k8s.aws/resources", "example.com/backup"], &made, Either)
    })
    .await;
    world.drain().await;
    assert_eq!(world.read(&api.path).await.unwrap()["metadata"]["finalizers"], json!(["example.com/backup"]));
}

#[tokio::test(start_paused = true)]
async fn a_load_balancer_under_another_name_is_left_to_its_controller() {
    for controller in [Working, Stuck, Absent] {
        let (world, web) = deployed(|world| {
            world.controllers(controller);
            let fate = if controller == Working { Drained } else { Stays };
            let made = world.load_balancer(
                "app",
                "web",
                "elbv2.k8s.aws/cluster=my-cluster ingress.k8s.aws/stack=default/web",
                fate,
            );
            world.fronting("Ingress", "default/web", &["ingress.k8s.aws/resources"], &made, Either)
        })
        .await;
        if controller == Working {
            world.drain().await;
        } else {
            assert_failed(&world.delete("Drain").await, &["k8s-web", "delete-load-balancer"]);
            assert!(world.read(&web.path).await.is_some() && !world.is_fenced("default").await);
        }
        assert!(world.taken_over().is_empty() && !world.aws().item(&web.balancer).touched);
    }
}

#[tokio::test(start_paused = true)]
async fn a_group_that_the_nodes_hold_is_left_to_sweep() {
    let (world, ()) = deployed(|world| {
        world.interface("", "", &[&world.group("on the nodes", LBC, Swept)], Some(&world.node()), Either);
        world.group("made by Terraform", OWNED, Swept);
    })
    .await;
    world.drain().await;
    assert!(world.aws().calls.iter().all(|call| !call.changes()));
    world.sweep().await;
}

#[tokio::test(start_paused = true)]
async fn karpenters_nodes_go_after_the_load_balancers_whatever_its_state() {
    for controller in [Working, Stuck, Absent] {
        let (world, (web, nodes)) = deployed(|world| {
            world.controllers(controller);
            (world.ingress("default/web", Drained), world.karpenter(2, Drained))
        })
        .await;
        world.drain().await;
        let mut aws = world.aws();
        let cleared = aws.item(&web.group).gone.unwrap();
        assert!(nodes.iter().all(|node| aws.item(node).gone.unwrap() - aws.item(node).linger >= cleared));
        assert_eq!(aws.item(&nodes[0]).touched, controller != Working);
    }
}

#[tokio::test(start_paused = true)]
async fn a_kept_node_keeps_its_claim_pool_and_class() {
    let (world, ()) = deployed(|world| {
        world.controllers(Working);
        let node = world.karpenter(1, Stays).remove(0);
        let mut aws = world.aws();
        aws.item(&node).tags.insert("eks-teardown/keep".into(), "yes".into());
        let template = aws.living(Kind::Template).next().unwrap().id.clone();
        aws.item(&template).fate = Either;
    })
    .await;
    world.drain().await;
}

#[tokio::test(start_paused = true)]
async fn volumes_stay_unless_asked_for_and_their_policy_says_delete() {
    for asked in [false, true] {
        let world = World::new(1);
        world.claimed_volume("default", "cache", "Delete", if asked { Drained } else { Stays });
        world.claimed_volume("default", "ledger", "Retain", Stays);
        world.add("vol", world.draft(Kind::Volume, &format!("{OWNED} ebs.csi.aws.com/cluster=true"), Stays));
        world.deploy("Sweep", json!({})).await;
        world.deploy("Drain", json!({ "DeleteVolumes": asked })).await;
        world.drain().await;
        world.sweep().await;
    }
}

#[tokio::test(start_paused = true)]
async fn an_operators_finalizer_is_never_removed_and_one_that_never_clears_fails() {
    for (version, kind) in [("sqs.example.com/v1", "Queue"), ("gateway.networking.k8s.io/v1", "HTTPRoute")] {
        let world = World::new(1);
        let metadata = json!({ "namespace": "default", "name": "jobs", "finalizers": ["example.com/queue"] });
        let spec = json!({ "parentRefs": [{ "name": "edge" }] });
        let path =
            world.object(json!({ "apiVersion": version, "kind": kind, "metadata": metadata, "spec": spec }), Either);
        world
            .deploy("Drain", json!({ "ServiceTimeout": "120", "AlsoDelete": { "ApiVersion": version, "Kind": kind } }))
            .await;
        assert_failed(&world.delete("Drain").await, &["default/jobs", "example.com/queue"]);
        assert!(world.read(&path).await.is_some() && !world.is_fenced("default").await);
    }
}

#[tokio::test(start_paused = true)]
async fn a_kind_that_cannot_be_listed_leaves_only_its_part_to_sweep() {
    let (world, nodes) = deployed(|world| {
        world.controllers(Working);
        world.ingress("default/web", Drained);
        world.karpenter(1, Either)
    })
    .await;
    world.api.lock().unwrap().broken = Some("nodepools");
    world.drain().await;
    assert!(!world.aws().item(&nodes[0]).leaving);
}

#[tokio::test(start_paused = true)]
async fn an_api_that_falls_silent_midway_is_given_up_within_30_seconds() {
    let (world, _) = one_ingress(Stuck).await;
    let silence = async {
        tokio::time::sleep(seconds(3.0)).await;
        world.setting().silent = true;
    };
    let (answer, ()) = tokio::join!(world.delete("Drain"), silence);
    assert!(answer.succeeded && answer.took < seconds(33.0), "{answer:?}");
    world.sweep().await;
}

#[tokio::test(start_paused = true)]
async fn a_cluster_that_refuses_config_maps_is_still_drained() {
    let world = World::new(1);
    world.controllers(Working);
    world.ingress("team/cart", Drained);
    world.dead_webhook("labels.example.com", "configmaps", "CREATE");
    crate::namespaces::team_stack(&world, json!({})).await;
    world.drain().await;
}

#[tokio::test(start_paused = true)]
async fn an_object_stays_if_its_controller_would_delete_what_is_vetoed() {
    let (world, ()) = deployed(|world| {
        world.controllers(Working);
        let web = world.ingress("default/web", Stays);
        world.aws().item(&web.target_group.unwrap()).tags.insert("eks-teardown/keep".into(), "true".into());
        world.vpc();
        let elsewhere = world.load_balancer("net", "api", "eks-teardown/keep=true", Stays);
        world.fronting("Service", "default/api", &["service.k8s.aws/resources"], &elsewhere, Stays);
    })
    .await;
    world.drain().await;
}
