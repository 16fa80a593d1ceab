//! Every request is answered, in time and within the size that CloudFormation takes.

use crate::prelude::*;
use eks_teardown::cloudformation::{Function, Invocation};
use std::rc::Rc;

fn invocation(world: &World) -> Invocation {
    Invocation { function_arn: arn("lambda", "function:teardown"), deadline: world.now() + seconds(900.0) }
}

#[tokio::test(start_paused = true)]
async fn malformed_events_are_answered() {
    let (world, ()) = deployed(|_| ()).await;
    let fields = ["RequestType", "ResourceType", "ResourceProperties"];
    let cases = itertools::iproduct!(fields, [json!(null), json!(7), json!(["x"]), json!("\u{0}é")]);
    for (field, value) in cases.chain([("StackId", json!("nonsense"))]) {
        let mut event = world.event("Create", "Drain");
        event[field] = value;
        assert!(!world.request(event).await.succeeded, "{field}");
    }
    for event in [json!({ "KeepWarm": true }), json!([]), json!(null)] {
        assert_eq!(world.function().handle(event, &invocation(&world)).await, Ok(()));
    }
}

#[tokio::test(start_paused = true)]
async fn a_panic_is_answered() {
    let (world, ()) = deployed(|_| ()).await;
    let function = Function { kubernetes: Rc::new(|_| panic!("a bug, on purpose")), ..world.function() };
    let event = world.address(world.event("Create", "Drain"));
    function.handle(event.clone(), &invocation(&world)).await.unwrap();
    assert_failed(&world.answer_to(&event).unwrap(), &["crashed"]);
}

#[tokio::test(start_paused = true)]
async fn a_refused_upload_is_repeated() {
    let (world, ()) = deployed(|_| ()).await;
    world.lambda().refuse_uploads = 20;
    assert!(world.sweep().await.took > seconds(20.0), "the attempts should have had pauses between them");
}

#[tokio::test(start_paused = true)]
async fn work_that_outlasts_the_function_goes_on_in_few_hops() {
    let (world, _) = deployed(|world| {
        world.setting().linger = (2000.0, 2000.0);
        let web = world.load_balancer("net", "web", LBC, Swept);
        // Without its group, only the continuation's memory says whose the ENIs are.
        web.interfaces.iter().for_each(|id| world.aws().item(id).groups.clear());
        world.aws().stack(STACK).resource("Vpc").deletion_policy = Some("Retain");
    })
    .await;
    world.lambda().invocations = 0;
    world.sweep().await;
    assert_eq!(world.lambda().invocations, 3);
}

#[tokio::test(start_paused = true)]
async fn a_20_second_function_works_and_answers_before_lambda_would_end_its_chain() {
    for allowed in [true, false] {
        let (world, _) = deployed(|world| {
            world.setting().linger = (600.0, 600.0);
            world.controllers(Stuck);
            world.ingress("default/web", Drained)
        })
        .await;
        (world.lambda().timeout, world.aws().recursion_allowed) = (seconds(20.0), allowed);
        if allowed {
            world.drain().await;
        } else {
            assert_failed(&world.delete("Drain").await, &["RecursiveLoop"]);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn the_first_version_of_the_continuation_is_understood() {
    let (world, eni) = deployed(|world| {
        world.aws().stack(STACK).resource("Vpc").deletion_policy = Some("Retain");
        let eni = world.interface("ELB net/web/1", "", &[], None, Swept);
        world.aws().item(&eni).requester_managed = true;
        eni
    })
    .await;
    world.aws().delete_cluster(CLUSTER);
    world.aws().stack(STACK).status = "DELETE_IN_PROGRESS";
    let mut event = world.event("Delete", "Sweep");
    event["PhysicalResourceId"] = "eks-teardown/1/sweep/0a1b".into();
    let noted =
        json!({ "net/web/1": { "dns": "web.elb.amazonaws.com", "proven": true, "made_for": "Service default/web" } });
    event["EksTeardownContinuation"] =
        json!({ "version": 1, "hops": 1, "started_at": world.now(), "memory": { "load_balancers": noted } });
    assert!(world.request(event).await.succeeded);
    assert!(!world.aws().exists(&eni));
}

#[tokio::test(start_paused = true)]
async fn running_out_of_time_is_answered_early_with_what_is_left() {
    let (world, web) = deployed_with(json!({ "ServiceTimeout": "100" }), |world| {
        world.setting().linger = (500.0, 500.0);
        world.controllers(Absent);
        world.ingress("default/web", Drained)
    })
    .await;
    let answer = world.delete("Drain").await;
    assert_failed(&answer, &["ServiceTimeout", &web.interfaces[0]]);
    assert!(answer.took <= seconds(90.0) && !world.is_fenced("default").await);
}

#[tokio::test(start_paused = true)]
async fn a_reason_with_very_many_leftovers_and_any_characters_fits() {
    let (world, ()) = deployed(|world| {
        for _ in 0..200 {
            let group = world.group("ours", LBC, Either);
            world.interface(&"\"é😀\\\u{7f}".repeat(50), "", &[&group], None, Stays);
        }
    })
    .await;
    world.aws().delete_cluster(CLUSTER);
    assert_failed(
        &world.delete("Sweep").await,
        &["200 security groups", "more.", "delete-network-interface", "delete the stack again"],
    );
}

#[tokio::test(start_paused = true)]
async fn a_denied_deletion_fails_soon_and_the_rest_still_goes() {
    let (world, _) = deployed(|world| {
        (0..100).for_each(|_| drop(world.pod_interface(CNI, &world.node_group(), None, Either)));
        world.backend_group(Swept)
    })
    .await;
    world.aws().faults.refused.push(("DeleteNetworkInterface", "UnauthorizedOperation"));
    world.aws().delete_cluster(CLUSTER);
    let answer = world.delete("Sweep").await;
    assert_failed(&answer, &["ec2:DeleteNetworkInterface"]);
    assert!(answer.unswept.is_empty() && answer.took < seconds(60.0), "{answer:?}");
}

#[tokio::test(start_paused = true)]
async fn a_launch_template_or_a_certificate_never_fails_the_stack() {
    let (world, _) = deployed(|world| {
        world.add("lt", world.draft(Kind::Template, KARPENTER, Either));
        let web = world.load_balancer("app", "web", LBC, Either);
        world.certificate(&web, 5000.0)
    })
    .await;
    world.lambda().timeout = seconds(60.0);
    world.aws().faults.refused.push(("DeleteLaunchTemplate", "UnauthorizedOperation"));
    let took = world.sweep().await.took;
    assert!(took > seconds(300.0) && took < seconds(330.0), "{took:?}");
}

#[tokio::test(start_paused = true)]
async fn an_api_that_refuses_or_is_silent_leaves_the_work_to_sweep_within_30_seconds() {
    for silent in [false, true] {
        let (world, _) = deployed(|world| world.ingress("default/web", Drained)).await;
        if silent {
            world.setting().silent = true
        } else {
            world.setting().admits.clear()
        }
        let answer = world.delete("Drain").await;
        assert_nothing_done(&world, &answer);
        assert!(answer.took < seconds(30.0));
        assert_failed(&world.update("Drain", json!({})).await, &["could not drain", "aws eks"]);
        world.sweep().await;
    }
}

#[tokio::test(start_paused = true)]
async fn the_token_is_the_assumed_roles_and_is_renewed() {
    let world = World::new(1);
    world.setting().linger = (1500.0, 1500.0);
    world.lambda().timeout = seconds(1800.0);
    world.controllers(Absent);
    world.ingress("default/web", Drained);
    world.setting().admits = "kubectl".into();
    world.deploy("Drain", json!({ "RoleArn": format!("arn:aws:iam::{ACCOUNT}:role/kubectl") })).await;
    world.drain().await;
}
