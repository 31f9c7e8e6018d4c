"""A real Kubernetes API server on loopback, with a stand-in for the MPI Operator and the kubelets.

The server judges each pod of an MPIJob strictly. The stand-in then runs it as a Docker container.
"""

import base64
import json
import os
import secrets
import subprocess
import threading
from contextlib import ExitStack, contextmanager

from imagebuild.engine import tar_stream
from tests.support import docker, programs
from tests.support.servers import free_port

LABEL = "training.kubeflow.org"


def _fields(**properties):
    typed = {name: {"type": k} if isinstance(k, str) else k for name, k in properties.items()}
    return {"type": "object", "properties": typed}


# The fields of the operator's v2beta1 API that the launcher uses. The server refuses any other.
_REPLICAS = _fields(
    replicas="integer",
    restartPolicy={"type": "string", "enum": ["Never", "OnFailure"]},
    template={"type": "object", "x-kubernetes-preserve-unknown-fields": True},
)
_SPEC = _fields(
    slotsPerWorker="integer",
    launcherCreationPolicy={"type": "string", "enum": ["AtStartup", "WaitForWorkersReady"]},
    runPolicy=_fields(
        backoffLimit="integer", cleanPodPolicy="string", ttlSecondsAfterFinished="integer"
    ),
    mpiReplicaSpecs=_fields(Launcher=_REPLICAS, Worker=_REPLICAS),
)
_VERSION = {"served": True, "storage": True, "schema": {"openAPIV3Schema": _fields(spec=_SPEC)}}
_DEFINITION = {
    "apiVersion": "apiextensions.k8s.io/v1",
    "kind": "CustomResourceDefinition",
    "metadata": {"name": "mpijobs.kubeflow.org"},
    "spec": {
        "group": "kubeflow.org",
        "scope": "Namespaced",
        "names": {"kind": "MPIJob", "plural": "mpijobs"},
        "versions": [{"name": "v2beta1", **_VERSION}],
    },
}


class Cluster:
    """`path` is a PATH whose kubectl talks to it, but takes logs from Docker."""

    def __init__(self, folder):
        self.folder = folder
        self.path = f"{folder}/bin:{os.environ['PATH']}"

    def kubectl(self, *words, document=None):
        command = [self.folder / "bin/kubectl", *words]
        return subprocess.check_output(command, input=json.dumps(document), text=True)

    def items(self, kind):
        return json.loads(self.kubectl("get", kind, "--output=json"))["items"]

    @contextmanager
    def operating(self):
        """Run the one MPIJob that is created during the block."""
        with ExitStack() as containers:
            operator = threading.Thread(target=self._run_job, args=[containers], daemon=True)
            operator.start()
            yield
            operator.join()

    def _run_job(self, cleanup):
        [job] = docker.wait_for(lambda: self.items("mpijobs"))
        name, specs = job["metadata"]["name"], job["spec"]["mpiReplicaSpecs"]
        programs = json.loads(self.kubectl("get", "configmap", name, "--output=json"))
        contents = {key: text.encode() for key, text in programs["data"].items()}
        contents |= {key: base64.b64decode(v) for key, v in programs.get("binaryData", {}).items()}
        paths = {"root/.ssh/id_rsa": self.folder / "id"}
        paths["root/.ssh/authorized_keys"] = self.folder / "id.pub"
        for key, content in contents.items():
            path = paths[f"imagebuild-job/{key}"] = self.folder / key
            path.write_bytes(content)
            path.chmod(0o755)
        workers = [f"{name}-worker-{number}" for number in range(specs["Worker"]["replicas"])]
        hostfile = "".join(f"{each}.{name}.default.svc slots=1\n" for each in workers)
        files = b"".join(tar_stream.pack({"etc/mpi/hostfile": hostfile.encode()}, paths.items()))

        network = docker.client().networks.create(name)
        cleanup.callback(network.remove)
        for pod, role in [
            *((each, "Worker") for each in workers),
            (f"{name}-launcher", "Launcher"),
        ]:
            spec = specs[role]["template"]["spec"]
            metadata = {"name": pod, "labels": {f"{LABEL}/job-name": name}}
            document = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}
            self.kubectl("create", "--validate=strict", "--filename=-", document=document)
            [main] = spec["containers"]
            start = 'chmod 600 ~/.ssh/id_rsa && POD_IP=$(hostname -i) exec "$@"'
            container = docker.client().containers.create(
                main["image"], ["sh", "-c", start, "-", *main["command"]], name=pod, hostname=pod
            )
            cleanup.callback(container.remove, force=True)
            docker.client().networks.get("bridge").disconnect(container)
            network.connect(container, aliases=[f"{pod}.{name}.default.svc"])
            container.put_archive("/", files)
            container.start()
            running = '--patch={"status": {"phase": "Running"}}'
            self.kubectl("patch", "pod", pod, "--subresource=status", running)


@contextmanager
def started(folder):
    port, etcd_port, peer_port, token = free_port(), free_port(), free_port(), secrets.token_hex()
    etcd_url, peer_url = f"http://127.0.0.1:{etcd_port}", f"http://127.0.0.1:{peer_port}"
    keygen = ["ssh-keygen", "-q", "-t", "ecdsa", "-m", "PEM", "-N", "", "-f", folder / "id"]
    subprocess.run(keygen, check=True)
    (folder / "tokens").write_text(f"{token},admin,1,system:masters\n")
    kubectl = folder / "bin/kubectl"
    kubectl.parent.mkdir()
    kubectl.write_text(
        '#!/bin/sh\n[ "$1" != logs ] || exec docker "$@" 2>&1\n'
        f"exec {programs.required('kubectl')} --kubeconfig=/dev/null --cache-dir={folder}/cache "
        f"--server=https://127.0.0.1:{port} --certificate-authority={folder}/apiserver.crt "
        f'--token={token} "$@"\n'
    )
    kubectl.chmod(0o755)
    etcd = [f"--data-dir={folder}/etcd", f"--listen-peer-urls={peer_url}"]
    etcd += [f"--listen-client-urls={etcd_url}", f"--advertise-client-urls={etcd_url}"]
    server = [
        *(f"--etcd-servers={etcd_url}", "--bind-address=127.0.0.1", f"--secure-port={port}"),
        *(f"--cert-dir={folder}", f"--token-auth-file={folder}/tokens"),
        *(f"--service-account-{kind}-file={folder}/id" for kind in ("key", "signing-key")),
        *("--service-account-issuer=tests", "--disable-admission-plugins=ServiceAccount"),
        *("--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none"),
    ]
    with ExitStack() as running, (folder / "servers.log").open("w") as log:
        for name, options in (("etcd", etcd), ("kube-apiserver", server)):
            process = subprocess.Popen([programs.required(name), *options], stdout=log, stderr=log)
            running.enter_context(process)
            running.callback(process.kill)
        ask = [kubectl, "get", "namespace", "default"]
        docker.wait_for(lambda: subprocess.run(ask, capture_output=True).returncode == 0)
        cluster = Cluster(folder)
        cluster.kubectl("create", "--filename=-", document=_DEFINITION)
        cluster.kubectl("wait", "--for=condition=Established", "crd/mpijobs.kubeflow.org")
        yield cluster
