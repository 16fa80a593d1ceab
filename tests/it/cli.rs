//! The built command line, against the simulator on loopback.

use crate::prelude::*;
use std::process::{Output, Stdio};

const PROGRAM: &str = env!("CARGO_BIN_EXE_eks-teardown");

async fn served(controller: Controller) -> World {
    let world = World::new(1);
    (world.setting().linger, world.aws().faults.latency) = ((0.5, 0.5), seconds(0.002));
    world.setting().shutdown = (0.5, 0.5);
    world.serve().await;
    world.controllers(controller);
    world
}

#[track_caller]
fn expect(output: Output, status: i32, naming: &[&str]) -> String {
    let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert_eq!(output.status.code(), Some(status), "{out}{err}");
    assert!(naming.iter().all(|text| out.contains(text) || err.contains(text)), "{naming:?} should be in:\n{out}{err}");
    assert!(!format!("{out}{err}").contains(|letter: char| letter.is_control() && letter != '\n'));
    out
}

async fn run(world: &World, line: &str, status: i32, naming: &[&str]) -> String {
    world.install().await;
    expect(world.command(PROGRAM).args(line.split(' ')).output().await.unwrap(), status, naming)
}

async fn run_json(world: &World, line: &str, status: i32) -> Value {
    serde_json::from_str(&run(world, &format!("{line} --output json"), status, &[]).await).unwrap()
}

#[tokio::test]
async fn plan_shows_both_phases_with_their_evidence_and_changes_nothing() {
    let world = World::new(1);
    world.serve().await;
    world.shop(Working);
    let shown =
        ["Ingress", "store/web", "elbv2.k8s.aws/cluster=shop", "for sweep", "stack shop-stack owns it", ACCOUNT];
    run(&world, &format!("plan --cluster {}", arn("eks", "cluster/shop")), 0, &shown).await;
    run(&world, "plan --cluster shpo", 1, &["Did you mean shop?"]).await;
    run(&world, "plan --cluster arn:aws:eks:eu-west-1:999999999999:cluster/shop", 1, &["999999999999"]).await;
    run(&world, "plan --cluster shop*", 2, &["not a cluster's name"]).await;
    run(&world, "drain --cluster shop --dry-run", 0, &["Nothing was changed"]).await;
    world.aws().delete_cluster(CLUSTER);
    let plan = run_json(&world, "plan --cluster shop", 0).await;
    assert_eq!((&plan["vpc"], &plan["steps"][0]["evidence"]["type"]), (&json!(VPC), &json!("tag")));
    assert_eq!(world.changes(), 0);
}

#[tokio::test]
async fn drain_needs_consent_and_leaves_a_fence_that_unfence_lifts() {
    let world = served(Working).await;
    world.ingress("default/web", Drained);
    run(&world, "drain --cluster shop", 1, &["--yes"]).await;
    run(&world, "drain --cluster shop --yes --namespaces=", 2, &["--namespaces is empty"]).await;
    run(&world, "drain --cluster gone --yes", 1, &["no EKS cluster gone"]).await;
    run(&world, "drain --cluster gone --yes --missing-ok", 0, &["nothing to drain"]).await;
    assert_eq!(world.changes(), 0);
    assert_eq!(run_json(&world, "drain --cluster shop --yes", 0).await["status"], "done");
    assert!(world.left(&[Drained]).is_empty() && world.is_fenced("default").await);
    let protected = world.load_balancer("app", "late", LBC, Stays);
    world.aws().item(&protected.balancer).protected = true;
    run(&world, "drain --cluster shop", 3, &["something protected"]).await;
    assert!(world.is_fenced("default").await, "the fence was lifted without consent");
    run(&world, "unfence --cluster shop", 0, &["no fence"]).await;
    assert!(!world.is_fenced("default").await);
}

#[tokio::test]
async fn ctrl_c_lifts_the_fence_restores_webhooks_and_says_what_is_left() {
    let world = served(Absent).await;
    world.setting().linger = (600.0, 600.0);
    let web = world.ingress("default/web", Drained);
    world.dead_webhook("vingress.elbv2.k8s.aws", "ingresses", "DELETE");
    world.install().await;
    let mut command = world.command(PROGRAM);
    let child = command
        .args(["drain", "--cluster", "shop", "-y"])
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    while world.aws().exists(&web.balancer) {
        tokio::time::sleep(seconds(0.05)).await;
    }
    world.command("sh").args(["-c", &format!("kill -INT {}", child.id().unwrap())]).status().await.unwrap();
    expect(child.wait_with_output().await.unwrap(), 3, &["Interrupted", &web.interfaces[0]]);
    assert!(!world.is_fenced("default").await);
    world.assert_safe().await;
}

#[tokio::test]
async fn sweep_refuses_a_cluster_that_may_be_alive_and_reports_what_is_protected() {
    let world = served(Absent).await;
    let (web, sweep) =
        (world.load_balancer("app", "web", LBC, Swept), format!("sweep --cluster shop --vpc {VPC} --yes"));
    world.instance(KARPENTER, Swept);
    run(&world, &sweep, 1, &["EKS still knows"]).await;
    world.aws().delete_cluster(CLUSTER);
    run(&world, &sweep, 1, &["--terminate-instances"]).await;
    let scaled = world.node();
    run(&world, &format!("{sweep} --terminate-instances"), 1, &["Auto Scaling group base"]).await;
    world.aws().item(&scaled).variety = "stopped";
    world.aws().item(&web.balancer).protected = true;
    assert_eq!(run_json(&world, &format!("{sweep} --terminate-instances"), 3).await["halts"][0]["type"], "protected");
    run(&world, &format!("sweep --cluster Shop --vpc {VPC} --yes"), 1, &["Did you mean shop?"]).await;
    run(&world, "sweep --cluster shop --vpc vpc-0123456789abcdef0 --yes", 1, &["no VPC", "--region"]).await;
    assert_eq!(world.changes(), 0);
    run(&world, &format!("{sweep} --terminate-instances --override-deletion-protection"), 0, &["nothing left"]).await;
    assert!(world.left(&[Swept]).is_empty());
    world.assert_safe().await;
}

#[tokio::test]
async fn why_leads_from_a_vpc_subnet_group_or_stack_to_each_owner() {
    let world = served(Absent).await;
    let web = world.load_balancer("app", "web", LBC, Stays);
    world.interface("RDSNetworkInterface\u{7f}\u{9b}2J", "", &[&web.group], Some("db"), Stays);
    for target in [VPC, &VPC.replace("vpc", "subnet"), &web.group.to_uppercase(), STACK] {
        run(
            &world,
            &format!("why {target}"),
            0,
            &["k8s-web", &web.interfaces[0], "drain --cluster shop", "a database"],
        )
        .await;
    }
    let zone = world.zone();
    world.record(&zone, "www", "A", "192.0.2.1", Stays);
    world.aws().stack(STACK).declare("Zone", "AWS::Route53::HostedZone", &zone).status = "DELETE_FAILED";
    world.aws().stack(STACK).declare("Logs", "AWS::S3::Bucket", "logs").status = "DELETE_FAILED";
    world.aws().stack(STACK).resource("Cluster").status = "DELETE_FAILED";
    world.aws().clusters.get_mut(CLUSTER).unwrap().node_groups.push("by-hand".into());
    run(&world, "why shop-stack", 0, &["A www.example.com.", "s3://logs", "--nodegroup-name by-hand"]).await;
    assert!(run_json(&world, "why no-such-stack", 1).await["error"].is_string());
    assert_eq!(world.changes(), 0);
}

#[tokio::test]
async fn a_tag_that_is_no_clusters_name_goes_into_no_suggested_command() {
    let world = served(Absent).await;
    for value in ["$(reboot)", "arn:aws:eks:$(reboot)::cluster/old"] {
        world.group("old", &format!("elbv2.k8s.aws/cluster={value}"), Stays);
    }
    for line in [format!("why {VPC}"), "orphans".into()] {
        let text = run(&world, &line, 0, &["security group"]).await;
        assert!(text.lines().all(|line| !(line.contains("eks-teardown") && line.contains("reboot"))), "{text}");
    }
}

#[tokio::test]
async fn rescue_takes_a_stack_from_delete_failed_to_delete_complete() {
    for cluster_stands in [true, false] {
        let world = served(Absent).await;
        world.ingress("default/web", Drained);
        world.pod_interface(CNI, &world.cluster_group(), Some(&world.node()), Swept);
        run(&world, "rescue shop-stack --yes", 1, &["Only a stack in DELETE_FAILED"]).await;
        world.aws().stack(STACK).status = "DELETE_FAILED";
        world.aws().stack(STACK).resource("Cluster").deletion_policy = Some("Retain");
        run(&world, "rescue shop-stack --yes", 1, &["meant to stay"]).await;
        world.aws().stack(STACK).resource("Cluster").deletion_policy = None;
        world.aws().clusters.get_mut(CLUSTER).unwrap().protected = true;
        run(&world, "rescue shop-stack --yes", 1, &["deletion protection"]).await;
        world.aws().clusters.get_mut(CLUSTER).unwrap().protected = false;
        if !cluster_stands {
            world.aws().delete_cluster(CLUSTER);
        }
        run(&world, "rescue shop-stack", 1, &["--yes"]).await;
        assert_eq!(world.changes(), 0);
        run(&world, "rescue shop-stack --yes", 0, &["DELETE_IN_PROGRESS", "is DELETE_COMPLETE"]).await;
        assert_eq!(world.aws().stack(STACK).status, "DELETE_COMPLETE");
        world.assert_safe().await;
    }
}

#[tokio::test]
async fn orphans_lists_only_clusters_that_are_gone() {
    let world = served(Absent).await;
    world.load_balancer("app", "alive", LBC, Stays);
    world.instance("KubernetesCluster=kops.k8s.local", Stays);
    world.group("old", "elbv2.k8s.aws/cluster=gone", Stays);
    let text = run(&world, "orphans", 0, &["possibly alive", "plan --cluster kops.k8s.local"]).await;
    assert!(!text.contains("k8s-alive"));
    let clusters = run_json(&world, "orphans", 0).await["clusters"].take();
    assert_eq!(
        (&clusters[0]["possibly_alive"], &clusters[1]["possibly_alive"], &clusters[2]),
        (&json!(false), &json!(true), &Value::Null)
    );
}

#[tokio::test]
async fn check_prints_lines_to_paste_and_works_offline() {
    let world = served(Absent).await;
    let file = tempfile::NamedTempFile::new().unwrap();
    let template = "\u{feff}Transform: AWS::Serverless-2016-10-31\r\nResources:\r\n  \
        App: {Type: AWS::Serverless::Function}\r\n  Drain:\r\n    Type: Custom::EksDrain\r\n";
    let line = format!("check {}", file.path().display());
    std::fs::write(&file, template.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>()).unwrap();
    let text = run(&world, &line, 3, &["DependsOn of Drain"]).await;
    std::fs::write(&file, format!("{template}{}", text.split_once('\n').unwrap().1)).unwrap();
    run(&world, &line, 0, &["right order"]).await;
    run(&world, "check /no/such/file", 1, &["cannot be checked"]).await;
    run(&world, "completions zsh", 0, &["#compdef eks-teardown"]).await;
    assert!(world.aws().calls.is_empty());
}

#[tokio::test]
async fn a_missing_setting_or_right_gives_one_message_with_the_fix() {
    let world = served(Absent).await;
    for (unset, fix) in [("AWS_ACCESS_KEY_ID", "aws sso login"), ("AWS_REGION", "--region")] {
        expect(
            world.command(PROGRAM).arg("orphans").env_remove(unset).env("HOME", "/nonexistent").output().await.unwrap(),
            1,
            &[fix],
        );
    }
    world.aws().faults.refused.push(("DescribeInstances", "UnauthorizedOperation"));
    run(&world, "orphans", 1, &["allow them ec2:DescribeInstances"]).await;
}

#[tokio::test]
async fn the_terraform_recipe_drains_before_the_cluster_and_sweeps_after_it() {
    let world = served(Working).await;
    world.ingress("default/web", Drained);
    world.pod_interface(CNI, &world.cluster_group(), Some(&world.node()), Swept);
    world.install().await;
    let folder = tempfile::tempdir().unwrap();
    std::fs::copy(concat!(env!("CARGO_MANIFEST_DIR"), "/examples/terraform/main.tf"), folder.path().join("main.tf"))
        .unwrap();
    let path =
        format!("{}:{}", std::path::Path::new(PROGRAM).parent().unwrap().display(), std::env::var("PATH").unwrap());
    let tofu = async |arguments: &[&str]| {
        let mut command = world.command(kubernetes::tool("tofu"));
        command.args(arguments).arg("-no-color").current_dir(&folder).env("PATH", &path).env("HOME", folder.path());
        let delete = "touch deleting; until [ -e deleted ]; do sleep 0.1; done";
        command.envs([("TF_VAR_cluster_name", CLUSTER), ("TF_VAR_vpc_id", VPC), ("TF_VAR_delete_cluster", delete)]);
        let output = command.output().await.unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    };
    let eks = async {
        while !folder.path().join("deleting").exists() {
            tokio::time::sleep(seconds(0.05)).await;
        }
        assert_eq!(world.left(&[Drained]), [""; 0]);
        world.aws().delete_cluster(CLUSTER);
        std::fs::write(folder.path().join("deleted"), "").unwrap();
    };
    tofu(&["init"]).await;
    tofu(&["apply", "-auto-approve"]).await;
    tokio::join!(tofu(&["destroy", "-auto-approve"]), eks);
    assert_eq!(world.left(&[Swept]), [""; 0]);
}

#[tokio::test]
async fn rescue_takes_the_root_of_nested_stacks_and_goes_past_a_kind_that_cannot_be_listed() {
    let world = served(Absent).await;
    world.ingress("default/web", Drained);
    world.karpenter(1, Swept);
    world.api.lock().unwrap().broken = Some("nodepools");
    {
        let mut aws = world.aws();
        let resources = std::mem::take(&mut aws.stack(STACK).resources);
        let inner = aws.add_stack("inner", Some(STACK));
        (inner.resources, inner.status) = (resources, "DELETE_FAILED");
        aws.stack(STACK).status = "DELETE_FAILED";
    }
    run(&world, "rescue inner --yes", 1, &["rescue shop-stack"]).await;
    run(&world, "rescue shop-stack --yes --terminate-instances", 0, &["is DELETE_COMPLETE"]).await;
    assert_eq!(world.left(&[Drained, Swept]), [""; 0]);
}

#[tokio::test]
async fn sweep_needs_consent_even_when_all_that_is_left_is_stuck_for_now() {
    let world = served(Absent).await;
    let holder = world.interface("RDSNetworkInterface", "", &[&world.group("ours", LBC, Stays)], Some("db"), Either);
    world.aws().delete_cluster(CLUSTER);
    world.aws().later(seconds(3.0), move |aws| aws.vanish(&holder));
    run(&world, &format!("sweep --cluster shop --vpc {VPC}"), 1, &["--yes"]).await;
    assert_eq!(world.changes(), 0);
}
