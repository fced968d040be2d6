"""Two nodes on this machine, each with its own network, name and /etc/hosts, joined by one virtual cable. Nothing
outside their namespaces can reach them."""

import contextlib
import os
import shutil
import signal
import subprocess
from pathlib import Path

ADDRESSES = {"node1": "10.0.0.1", "node2": "10.0.0.2"}
NAMESPACES = "--net", "--uts", "--mount"

# Slurm's own authentication is off: only the test's processes are on this network.
SLURM_CONF = """
ClusterName=test
SlurmctldHost=node1
AuthType=auth/none
CredType=cred/none
SlurmUser=root
ProctrackType=proctrack/linuxproc
MailProg=/bin/true
SlurmdParameters=config_overrides
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool-%n
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd-%n.pid
TmpFS={folder}/tmp-%n
NodeName=node[1-2] CPUs=2
PartitionName=all Nodes=ALL Default=YES
"""


def can_make_nodes():
    tools = all(map(shutil.which, ("ip", "unshare", "nsenter")))
    return tools and not subprocess.run(["unshare", *NAMESPACES, "true"], capture_output=True).returncode


class Cluster:
    def __init__(self, folder):
        self.folder = folder
        hold = ["unshare", *NAMESPACES, "sh", "-c", "echo; exec cat"]
        self.holders = {
            name: subprocess.Popen(hold, stdin=subprocess.PIPE, stdout=subprocess.PIPE) for name in ADDRESSES
        }
        for holder in self.holders.values():
            holder.stdout.readline()
        self.networks = {os.readlink(f"/proc/{holder.pid}/ns/net") for holder in self.holders.values()}
        assert os.readlink("/proc/self/ns/net") not in self.networks

    def connect(self):
        self.shell("node1", f"ip link add eth0 type veth peer name eth0 netns {self.holders['node2'].pid}")
        for name, address in ADDRESSES.items():
            self.write_hosts(name, ADDRESSES.items())
            self.shell(name, f"hostname {name} && mount --bind {self.folder}/hosts-{name} /etc/hosts")
            self.shell(name, f"ip link set lo up && ip address add {address}/24 dev eth0 && ip link set eth0 up")

    def write_hosts(self, node, entries):
        lines = (f"{address} {name}\n" for name, address in [("localhost", "127.0.0.1"), *entries])
        (self.folder / f"hosts-{node}").write_text("".join(lines))

    def on(self, node):
        """What goes in front of a command."""
        return ["nsenter", f"--target={self.holders[node].pid}", *NAMESPACES]

    def shell(self, node, script):
        return subprocess.check_output([*self.on(node), "sh", "-c", script], text=True)

    def mpirun(self, ranks_a_node):
        """mpirun on node1, with a script in the place of ssh."""
        agent = self.folder / "to-node2"
        agent.write_text(f'#!/bin/sh\nshift\nexec {" ".join(self.on("node2"))} sh -c "$*"\n')
        agent.chmod(0o755)
        hosts = ",".join(f"{name}:{ranks_a_node}" for name in ADDRESSES)
        flags = f"--allow-run-as-root --bind-to none --mca plm_rsh_agent {agent} --host {hosts} -x MASTER_ADDR=node1"
        return [*self.on("node1"), "mpirun", *flags.split()]

    def start_slurm(self):
        """Returns what goes in front of Slurm's commands."""
        (self.folder / "slurm.conf").write_text(SLURM_CONF.format(folder=self.folder))
        configured = ["env", f"SLURM_CONF={self.folder}/slurm.conf"]
        for node in ADDRESSES:
            (self.folder / f"tmp-{node}").mkdir()
        for node, daemon in ("node1", "slurmctld"), ("node1", "slurmd"), ("node2", "slurmd"):
            subprocess.run(
                [*self.on(node), *configured, daemon, "-L", self.folder / f"{daemon}-{node}.log"], check=True
            )
        return [*self.on("node1"), *configured]

    def processes(self):
        for entry in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if os.readlink(entry / "ns/net") in self.networks:
                    yield int(entry.name)

    def close(self):
        """The namespaces are held open meanwhile, or their numbers could pass to another test's."""
        held = [os.open(f"/proc/{holder.pid}/ns/net", os.O_RDONLY) for holder in self.holders.values()]
        while left := list(self.processes()):
            for pid in left:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
        for holder, namespace in zip(self.holders.values(), held, strict=True):
            holder.communicate()
            os.close(namespace)
