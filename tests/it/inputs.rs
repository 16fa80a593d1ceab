//! Properties as people write them.

use crate::prelude::*;
use eks_teardown::names::{self, selector};

#[tokio::test(start_paused = true)]
async fn untidy_properties_mean_the_same_as_clean_ones() {
    let world = World::new(1);
    world.controllers(Working);
    world.aws().add_stack("apps", None);
    let (zone, web) = (world.zone(), world.ingress("team-a/web", Drained));
    world.service("team-b/api", Drained);
    world.service("team-c/api", Stays);
    world.record(&zone, "web", "CNAME", &web.host.to_uppercase(), Drained);
    world.owner_record(&zone, "cname-web", "default", Drained);
    let properties = json!({
        "ClusterName": format!(" {} ", arn("eks", "cluster/shop")), "namespaces": "Team-A, team-b,", "DryRun": " False",
        "HostedZoneIds": [format!("/hostedzone/{}", zone.to_lowercase())], "RoleArn": "", "DeleteVolumes": false,
    });
    assert!(world.create_in("apps", "Drain", properties).await.succeeded);
    world.drain().await;
}

#[tokio::test(start_paused = true)]
async fn a_bad_property_fails_create_with_its_name() {
    let world = World::new(1);
    let queue = |more: Value| {
        let mut entry = json!({ "ApiVersion": "sqs.example.com/v1", "Kind": "Queue" });
        json_patch::merge(&mut entry, &more);
        json!([entry])
    };
    let cases = [
        ("Drain", "ClusterName", json!(null)),
        ("Drain", "ClusterName", json!("shop*")),
        ("Drain", "ClusterName", json!("shpo")),
        ("Drain", "ClusterName", json!(format!("arn:aws:eks:us-east-1:{ACCOUNT}:cluster/shop"))),
        ("Drain", "DryRun", json!("yes please")),
        ("Drain", "Namespaces", json!([])),
        ("Drain", "Namespaces", json!(" , ")),
        ("Drain", "Namespaces", json!(["team-*"])),
        ("Drain", "Namespaces", (0..201).map(|number| format!("n{number}")).collect()),
        ("Drain", "RoleArn", json!("admin")),
        ("Drain", "ServiceTimeout", json!("9000")),
        ("Drain", "VpcId", json!(VPC)),
        ("Drain", "HostedZoneIds", json!("example.com")),
        ("Drain", "HostedZoneIds", json!("ZNOSUCHZONE")),
        ("Drain", "AlsoDelete", json!([{ "ApiVersion": "v1", "Kind": "namespace" }])),
        ("Drain", "AlsoDelete", queue(json!({ "Kind": "Qeueu" }))),
        ("Drain", "AlsoDelete", queue(json!({ "Selector": "a=b" }))),
        ("Drain", "AlsoDelete", queue(json!({ "LabelSelector": "a=b') || true" }))),
        ("Drain", "AlsoDelete", queue(json!({ "Namespace": "" }))),
        ("Sweep", "VpcId", json!("vpc-*")),
        ("Sweep", "VpcId", json!("vpc-0123456789abcdef0")),
        ("Sweep", "ClusterLogicalId", json!("Vpc")),
        ("Sweep", "ClusterName", json!("both")),
    ];
    for (which, name, value) in cases {
        assert_failed(&world.create_in(STACK, which, json!({ name: value })).await, &[name]);
        assert_nothing_done(&world, &world.delete_in("ROLLBACK_IN_PROGRESS", which).await);
    }
}

#[test]
fn a_selector_survives_being_printed_and_never_widens() {
    let mut dice = fastrand::Rng::with_seed(1);
    let pieces = ["a", "b.c/d", "=", "==", "!=", "!", ",", " ", " in ", " notin ", "(", ")", "x", "'", "*"];
    let mut parsed = 0;
    for _ in 0..20_000 {
        let text: String = (0..dice.usize(0..7)).map(|_| dice.choice(pieces).unwrap()).collect();
        if let Ok(selector) = selector::parse(&text) {
            assert!(!selector.selects_all() && !text.contains(['\'', '*']), "{text}");
            assert_eq!(selector::parse(&selector.to_string()), Ok(selector), "{text}");
            parsed += 1;
        }
    }
    assert!(parsed > 500);
}

#[test]
fn no_text_reaches_a_terminal_with_a_control_character() {
    let mut dice = fastrand::Rng::with_seed(1);
    for _ in 0..2000 {
        let text: String = (0..20).map(|_| dice.char('\0'..'\u{2100}')).collect();
        assert!(!names::printable(&text).contains(|letter: char| letter.is_control() || letter == '\u{202e}'));
    }
}
