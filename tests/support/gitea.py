"""A real Gitea on loopback, and repositories on it with a protected main branch."""

import base64
import contextlib
import json
import os
import pwd
import socket
import subprocess
import tempfile
import time
import urllib.error
import urllib.request
from pathlib import Path

CONFIG = """\
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
LFS_START_SERVER = true
[database]
DB_TYPE = sqlite3
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[service]
DISABLE_REGISTRATION = true
[cron.update_checker]
ENABLED = false
; This queue posts an ended job's status again, which seconds later would for a moment hide a newer job's.
[queue.actions_ready_job]
TYPE = immediate
[repository]
DISABLE_MIGRATIONS = true
"""
BOT_SCOPES = "write:issue,write:repository,read:user"  # the least that the manual asks for
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def eventually(attempt, what, seconds=120):
    """Gitea does much of its work in queues, after it has answered."""
    deadline = time.monotonic() + seconds
    while not (outcome := attempt()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.2)
    return outcome


def await_next_second():
    """Gitea's times have no finer unit."""
    time.sleep(1)


class Server:
    def __init__(self, origin, owner_token, bot_token):
        self.origin, self.owner_token, self.bot_token = origin, owner_token, bot_token

    def ask(self, method, path, body=None):
        """Returns the code and the reply of a request by the owner."""
        headers = {"Authorization": f"token {self.owner_token}", "Content-Type": "application/json"}
        data = body and json.dumps(body).encode()
        try:
            reply = DIRECT.open(urllib.request.Request(f"{self.origin}/api/v1{path}", data, headers, method=method))
        except urllib.error.HTTPError as error:
            reply = error
        with reply:
            text = reply.read().decode()
            return reply.status, json.loads(text) if text and "json" in reply.headers["Content-Type"] else text

    def call(self, method, path, body=None):
        code, reply = self.ask(method, path, body)
        assert code < 300, f"{method} {path}: {code} {reply}"
        return reply


@contextlib.contextmanager
def serve(program):
    with tempfile.TemporaryDirectory(prefix="relspeed-gitea-") as folder, socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
        probe.close()
        config = Path(folder, "custom", "conf", "app.ini")
        config.parent.mkdir(parents=True)
        config.write_text(CONFIG.format(port=port))

        user = pwd.getpwuid(os.geteuid()) if os.geteuid() else pwd.getpwnam("nobody")  # it refuses to run as root
        how = {"cwd": folder, "env": {"PATH": os.environ["PATH"], "HOME": folder, "USER": user.pw_name}}
        if not os.geteuid():
            how |= {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}
            for path in [Path(folder), *Path(folder).rglob("*")]:
                os.chown(path, user.pw_uid, user.pw_gid)

        def gitea(*arguments):
            return subprocess.check_output([program, "-w", folder, *arguments], text=True, **how)

        def add_user(name, scopes):
            details = ["--username", name, "--email", f"{name}@example.invalid", "--must-change-password=false"]
            token = ["--access-token", "--access-token-scopes", scopes]
            output = gitea("admin", "user", "create", "--random-password", *details, *token)
            return output.split("created... ")[1].split()[0]

        def is_up():
            assert web.poll() is None, "Gitea has exited"
            with contextlib.suppress(OSError):
                return server.ask("GET", "/version")[0] == 200

        gitea("migrate")
        server = Server(f"http://127.0.0.1:{port}", add_user("acme", "all"), add_user("relspeed", BOT_SCOPES))
        with subprocess.Popen([program, "-w", folder, "web"], stdout=subprocess.DEVNULL, **how) as web:
            try:
                eventually(is_up, "Gitea to start")
                yield server
            finally:
                web.terminate()


class Repository:
    name = "gitea"

    def __init__(self, server, name, private=True):
        self.server, self.repo, self.token, self.pull = server, f"acme/{name}", server.bot_token, None
        self.origin, self.api_url = server.origin, f"{server.origin}/api/v1"
        self.label_ids, self.runner = {}, {}
        self.clone_url = f"{server.origin}/{self.repo}.git"
        login = base64.b64encode(f"acme:{server.owner_token}".encode()).decode()
        self.git_options = ["-c", f"http.extraHeader=Authorization: Basic {login}"]
        server.call("POST", "/user/repos", {"name": name, "private": private, "default_branch": "main"})
        self.call("PUT", "/collaborators/relspeed", {"permission": "write"})

    def call(self, method, path, body=None):
        return self.server.call(method, f"/repos/{self.repo}{path}", body)

    def open_pull(self, sha, title="Rework the inner loop", required="relspeed", source="topic"):
        rule = {"rule_name": "main", "enable_status_check": True, "status_check_contexts": [required]}
        self.call("POST", "/branch_protections", rule)
        path, pull = f"/repos/{self.repo}/pulls", {"head": source, "base": "main", "title": title}
        eventually(lambda: self.server.ask("POST", path, pull)[0] == 201, "the pushed branches")
        self.pull = 1
        self.await_head(sha)

    def await_head(self, sha):
        ref = f"/repos/{self.repo}/git/refs/pull/{self.pull}/head"
        eventually(lambda: sha in str(self.server.ask("GET", ref)), "the pull request's new head")

    def add_label(self, name):
        if name not in self.label_ids:
            self.label_ids[name] = self.call("POST", "/labels", {"name": name, "color": "#0e8a16"})["id"]
        self.call("POST", f"/issues/{self.pull}/labels", {"labels": [name]})

    def remove_label(self, name):
        self.call("DELETE", f"/issues/{self.pull}/labels/{self.label_ids[name]}")

    def fork(self):
        """Returns the address of a fork that the organisation `visitors` owns."""
        self.server.ask("POST", "/orgs", {"username": "visitors"})
        return self.call("POST", "/forks", {"organization": "visitors"})["clone_url"]

    def ask_as_runner(self, method, body):
        url = f"{self.origin}/api/actions/runner.v1.RunnerService/{method}"
        request = urllib.request.Request(
            url, json.dumps(body).encode(), {"Content-Type": "application/json", **self.runner}
        )
        with DIRECT.open(request) as reply:
            return json.load(reply)

    def take_job(self):
        """Returns the next task that Gitea hands to a runner. Its context holds the job's own token."""
        if not self.runner:
            registration = self.call("POST", "/actions/runners/registration-token")
            runner = self.ask_as_runner("Register", {"name": "test", "labels": ["ubuntu-latest"], **registration})[
                "runner"
            ]
            self.runner = {"x-runner-uuid": runner["uuid"], "x-runner-token": runner["token"]}
        return eventually(lambda: self.ask_as_runner("FetchTask", {}).get("task"), "a job")

    def end_job(self, task, passed):
        state = {"id": task["id"], "result": "RESULT_SUCCESS" if passed else "RESULT_FAILURE"}
        self.ask_as_runner("UpdateTask", {"state": state})

    def cancel_jobs(self):
        while task := self.ask_as_runner("FetchTask", {}).get("task"):
            self.end_job(task, False)

    def labels(self):
        return [label["name"] for label in self.call("GET", f"/issues/{self.pull}/labels")]

    def comments(self):
        return [(comment["id"], comment["body"]) for comment in self.call("GET", f"/issues/{self.pull}/comments")]

    def states(self, sha):
        return {
            item["context"]: item["status"] for item in self.call("GET", f"/commits/{sha}/status")["statuses"] or []
        }

    def merge(self):
        def decided():
            code, reply = self.server.ask("POST", f"/repos/{self.repo}/pulls/{self.pull}/merge", {"Do": "merge"})
            return "try again" not in str(reply) and (code, reply)

        code, reply = eventually(decided, "a decision on the merge")
        assert code == 200 or "Not all required status checks successful" in reply["message"], reply
        return code == 200
