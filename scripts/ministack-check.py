"""Deploys template.yaml and the SAM example on ministack, plants leftovers, and deletes the stack.

Run it through scripts/ministack-check. ministack has no Kubernetes API without Docker, so the example goes without its
Drain, and Drain's function is only made to refuse a stack that is not allowed.
"""

import contextlib
import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import boto3
from botocore.exceptions import WaiterError
from samtranslator.yaml_helper import yaml_parse

ROOT = Path(__file__).resolve().parent.parent
FUNCTIONS = "eks-teardown"
POLLING = {"Delay": 1, "MaxAttempts": 180}

Template = dict[str, Any]


def expect(holds: bool, claim: str) -> None:
    if not holds:
        sys.exit(f"FAILED: {claim}")
    print(f"ok: {claim}", flush=True)


@contextlib.contextmanager
def ministack() -> Iterator[None]:
    """Serves on loopback, and points every AWS client of this process, and the function's, at it."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        del os.environ[name]
    os.environ.update(
        AWS_ENDPOINT_URL=f"http://127.0.0.1:{port}",
        AWS_ACCESS_KEY_ID="test",
        AWS_SECRET_ACCESS_KEY="test",
        AWS_DEFAULT_REGION="us-east-1",
        AWS_EC2_METADATA_DISABLED="true",
        AWS_CONFIG_FILE=os.devnull,
        AWS_SHARED_CREDENTIALS_FILE=os.devnull,
    )
    with tempfile.TemporaryDirectory() as scratch, open(Path(scratch, "log"), "w+") as log:
        settings = {
            "BIND_HOST": "127.0.0.1",
            "MINISTACK_HOST": "127.0.0.1",
            "GATEWAY_PORT": str(port),
            "TMPDIR": scratch,
            # These two would listen on every interface.
            "SFTP_ENABLED": "0",
            "IOT_MTLS_ENABLED": "0",
            # Where there is Docker, a cluster would start a container.
            "DOCKER_HOST": f"unix://{scratch}/no-docker",
        }
        command = [str(Path(sys.executable).with_name("ministack"))]
        server = subprocess.Popen(
            command, env=os.environ | settings, cwd=scratch, stdout=log, stderr=log, start_new_session=True
        )
        try:
            wait_until_listening(port)
            yield
        except BaseException:
            print(Path(log.name).read_text()[-8000:], file=sys.stderr)
            raise
        finally:
            # The whole group, which has the function's processes too.
            with contextlib.suppress(ProcessLookupError):
                os.killpg(server.pid, signal.SIGKILL)
            server.wait()


def wait_until_listening(port: int) -> None:
    for _ in range(300):
        with contextlib.suppress(ConnectionRefusedError), socket.create_connection(("127.0.0.1", port)):
            return
        time.sleep(0.1)
    sys.exit("FAILED: ministack did not start")


def load(path: str) -> Template:
    return yaml_parse((ROOT / path).read_text())


def events(stack_id: str) -> list[dict[str, Any]]:
    """Oldest first."""
    pages = boto3.client("cloudformation").get_paginator("describe_stack_events").paginate(StackName=stack_id)
    return pages.build_full_result()["StackEvents"][::-1]


def failures(stack_id: str) -> str:
    return "; ".join(
        event.get("ResourceStatusReason", "")
        for event in events(stack_id)
        if event["ResourceStatus"].endswith("_FAILED")
    )


def reaches(stack_id: str, waiter: str) -> bool:
    try:
        boto3.client("cloudformation").get_waiter(waiter).wait(StackName=stack_id, WaiterConfig=POLLING)
    except WaiterError:
        print(f"CloudFormation says: {failures(stack_id)[:1000]}", flush=True)
        return False
    return True


def create(name: str, template: Template, **parameters: str) -> str:
    return boto3.client("cloudformation").create_stack(
        StackName=name,
        TemplateBody=json.dumps(template),
        Parameters=[{"ParameterKey": key, "ParameterValue": value} for key, value in parameters.items()],
        Capabilities=["CAPABILITY_IAM", "CAPABILITY_AUTO_EXPAND"],
    )["StackId"]


def deploy_functions(zip_path: str) -> None:
    s3 = boto3.client("s3")
    s3.create_bucket(Bucket="code")
    s3.put_object(Bucket="code", Key="function.zip", Body=Path(zip_path).read_bytes())
    template = load("template.yaml")
    template["Globals"]["Function"]["CodeUri"] = "s3://code/function.zip"
    stack_id = create(FUNCTIONS, template, AllowedStacks="dry-stack,shop-stack", VpcId="*")
    expect(reaches(stack_id, "stack_create_complete"), "template.yaml deploys")


def plant(cluster: str, ids: dict[str, str], *, with_group: bool = True) -> set[str]:
    """What a load balancer controller and the VPC CNI leave behind."""
    ec2, elb = boto3.client("ec2"), boto3.client("elbv2")
    claim = [{"Key": "elbv2.k8s.aws/cluster", "Value": cluster}, {"Key": "ingress.k8s.aws/stack", "Value": "store/web"}]
    groups = []
    if with_group:
        groups = [
            ec2.create_security_group(GroupName=f"k8s-{cluster}", Description="managed", VpcId=ids["Vpc"])["GroupId"]
        ]
        ec2.create_tags(Resources=groups, Tags=claim)
    # AWS takes a load balancer's VPC from its subnets. ministack wants a parameter that the API does not have.
    elb.meta.events.register("before-call", lambda params, **_: params["body"].update(VpcId=ids["Vpc"]))
    balancer = elb.create_load_balancer(
        Name=f"k8s-{cluster}", Subnets=[ids["SubnetA"], ids["SubnetB"]], SecurityGroups=groups, Tags=claim
    )
    interface = ec2.create_network_interface(
        SubnetId=ids["SubnetA"], Groups=groups, Description="aws-K8S-i-0123456789abcdef0"
    )
    interface_id = interface["NetworkInterface"]["NetworkInterfaceId"]
    ec2.create_tags(Resources=[interface_id], Tags=[{"Key": "cluster.k8s.amazonaws.com/name", "Value": cluster}])
    return {*groups, balancer["LoadBalancers"][0]["LoadBalancerArn"], interface_id}


def existing() -> set[str]:
    ec2, elb = boto3.client("ec2"), boto3.client("elbv2")
    return (
        {group["GroupId"] for group in ec2.describe_security_groups()["SecurityGroups"]}
        | {interface["NetworkInterfaceId"] for interface in ec2.describe_network_interfaces()["NetworkInterfaces"]}
        | {balancer["LoadBalancerArn"] for balancer in elb.describe_load_balancers()["LoadBalancers"]}
    )


def deploy_example(cluster: str, **sweep_properties: str) -> tuple[str, dict[str, str]]:
    """Returns the stack's id, and its physical ids by logical id."""
    template = load("examples/sam/cluster.yaml")
    del template["Resources"]["Drain"], template["Resources"]["DrainAccess"]
    template["Resources"]["Sweep"]["Properties"].update(sweep_properties)
    stack_id = create(f"{cluster}-stack", template, TeardownStack=FUNCTIONS, ClusterName=cluster)
    expect(reaches(stack_id, "stack_create_complete"), f"{cluster}-stack is created, Sweep included")
    summaries = boto3.client("cloudformation").list_stack_resources(StackName=stack_id)["StackResourceSummaries"]
    return stack_id, {summary["LogicalResourceId"]: summary["PhysicalResourceId"] for summary in summaries}


def deletes(stack_id: str) -> bool:
    boto3.client("cloudformation").delete_stack(StackName=stack_id)
    return reaches(stack_id, "stack_delete_complete")


def check_dry_run_leaves_the_stack_stuck() -> None:
    stack_id, ids = deploy_example("dry", DryRun="true")
    planted = plant("dry", ids)
    expect(
        not deletes(stack_id) and "DependencyViolation" in failures(stack_id),
        "after a dry run, the leftovers block the VPC",
    )
    expect(planted <= existing(), "the dry run deleted nothing")


def check_sweep() -> None:
    stack_id, ids = deploy_example("shop")
    # On ministack only a group blocks a VPC, so the neighbour has none.
    ours, theirs = plant("shop", ids), plant("shop-2", ids, with_group=False)
    expect(ours | theirs <= existing(), "a load balancer, an ENI and a group are planted, beside a neighbour's")

    expect(deletes(stack_id), "the stack is deleted")
    expect(not ours & existing(), "the cluster's load balancer, ENI and group are gone")
    expect(theirs <= existing(), "the neighbour's load balancer and ENI stay")
    deleted = [event["LogicalResourceId"] for event in events(stack_id) if event["ResourceStatus"] == "DELETE_COMPLETE"]
    expect(
        deleted.index("Cluster") < deleted.index("Sweep") < deleted.index("Vpc"),
        "Sweep finished after the cluster and before the VPC",
    )


def check_drain_refuses_a_stranger() -> None:
    properties = {
        "ServiceToken": {"Fn::ImportValue": f"{FUNCTIONS}-DrainServiceToken"},
        "ClusterName": "shop",
        "Namespaces": ["store"],
    }
    stack_id = create("stranger", {"Resources": {"Drain": {"Type": "Custom::EksDrain", "Properties": properties}}})
    refused = not reaches(stack_id, "stack_create_complete")
    expect(
        refused and "ALLOWED_STACKS" in failures(stack_id), "Drain refuses a stack that is not allowed, and says why"
    )


if __name__ == "__main__":
    with ministack():
        deploy_functions(sys.argv[1])
        check_dry_run_leaves_the_stack_stuck()
        check_sweep()
        check_drain_refuses_a_stranger()
