"""GitHub and GitLab as far as the bot uses them, with the limits that their documents state.

Each holds one repository with one pull request, and offers the tests what gitea.Repository offers."""

import itertools
import re
from urllib.parse import unquote, urlencode

from mock_server import MockServer, Reply

TOKEN = "s3cret-token-of-the-bot"
PULL = 7
HEAD = "a1" * 20


def refusal(code, message):
    return Reply(code, {"message": message})


class MockForge(MockServer):
    repo, token, pull = "acme/engine", TOKEN, PULL

    def __init__(self, **options):
        super().__init__(**options)
        self.head, self.is_open = HEAD, True
        self.label_names, self.labellings, self.posted, self.thread = [], [], [], []
        self.merged_as = None  # the commit, once the pull request is merged
        self.ids = itertools.count(3_000_000_000)  # past 32 bits, as on the public services

    def add_comment(self, author, body):
        self.thread.append({"id": next(self.ids), "body": body, **self.written_by(author)})
        return self.thread[-1]

    def add_label(self, name):
        self.label_names.append(name)
        self.labellings.append({"id": len(self.labellings) + 1, "label": {"name": name}, **self.labelling})

    def remove_label(self, name):
        self.label_names.remove(name)

    def labels(self):
        return self.label_names

    def comments(self):
        return [(comment["id"], comment["body"]) for comment in self.thread]

    def states(self, sha):
        """The newest state of each context, in GitHub's words."""
        return {context: state for commit, context, state in self.posted if commit == sha}

    def open_pull(self, sha):
        self.head = sha

    await_head = open_pull

    def merge(self):
        return self.states(self.head).get("relspeed") == "success"

    def serve(self, request):
        if request.headers["Authorization"] != f"Bearer {TOKEN}":
            return refusal(401, "Bad credentials")
        for method, pattern, serve in self.routes():
            if method == request.method and (match := re.fullmatch(pattern, request.path)):
                return serve(request, *match.groups())
        return refusal(404, "Not Found")

    def merge_json(self, sha):
        return {"merged_at": "2026-01-05T09:00:00Z" if sha and sha == self.merged_as else None}

    def page(self, request, items):
        size, page = min(int(request.query.get("per_page", 20)), 100), int(request.query.get("page", 1))
        links = {"prev": page - 1, "next": page + 1 if page * size < len(items) else 0, "first": 1}
        url = f"{self.api_url}{request.path}?"
        link = ", ".join(f'<{url}{urlencode({**request.query, "page": n})}>; rel="{r}"' for r, n in links.items() if n)
        return Reply(200, [dict(item) for item in items[(page - 1) * size : page * size]], {"Link": link})

    def create_comment(self, request):
        return Reply(201, self.add_comment(self.login, self.stored(request.body["body"])))

    def change_comment(self, request, number):
        for comment in self.thread:
            if comment["id"] == int(number):
                if request.method == "DELETE":
                    self.thread.remove(comment)
                    return Reply(204)
                comment["body"] = self.stored(request.body["body"])
                return Reply(200, comment)
        return refusal(404, "Not Found")


class GitHub(MockForge):
    """An Enterprise Server, as a workflow's own token sees it."""

    name, prefix, login = "github", "/api/v3", "github-actions[bot]"
    source, labelling = "acme:topic", {"event": "labeled"}

    def routes(self):
        repo = f"/repos/{self.repo}"
        return [
            ("GET", "/user", lambda _: refusal(403, "Resource not accessible by integration")),
            ("GET", f"{repo}/pulls/{PULL}", lambda _: Reply(200, self.pull_json())),
            ("GET", f"{repo}/pulls", lambda r: self.pulls(r.query["head"] == self.source and self.is_open)),
            ("GET", rf"{repo}/commits/(\w+)/pulls", lambda _, sha: self.pulls(self.source.startswith("acme:"), sha)),
            ("GET", f"{repo}/issues/{PULL}/events", lambda request: self.page(request, self.labellings)),
            ("GET", f"{repo}/issues/{PULL}/comments", lambda request: self.page(request, self.thread)),
            ("POST", f"{repo}/issues/{PULL}/comments", self.create_comment),
            ("PATCH", rf"{repo}/issues/comments/(\d+)", self.change_comment),
            ("DELETE", rf"{repo}/issues/comments/(\d+)", self.change_comment),
            ("DELETE", f"{repo}/issues/{PULL}/labels/([^/]+)", self.delete_label),
            ("POST", rf"{repo}/statuses/(\w{{40}})", self.set_status),
        ]

    def serve(self, request):
        if not request.headers["User-Agent"]:
            return refusal(403, "Request forbidden by administrative rules")
        if request.body and len(request.body.get("body", "").encode()) > 65536:
            return refusal(422, "Body is too long (maximum is 65536 characters)")
        return super().serve(request)

    def written_by(self, login):
        return {"user": login and {"login": login}}

    def stored(self, body):
        return body

    def pull_json(self):
        return {
            "number": PULL,
            "state": "open" if self.is_open else "closed",
            "head": {"sha": self.head},
            "base": {"ref": "main"},
            "labels": [{"name": name} for name in self.label_names],
        }

    def pulls(self, found, sha=None):
        return Reply(200, [self.pull_json() | self.merge_json(sha)] if found else [])

    def delete_label(self, request, name):
        if unquote(name) not in self.label_names:
            return refusal(404, "Label does not exist")
        self.label_names.remove(unquote(name))
        return Reply(200, self.pull_json()["labels"])

    def set_status(self, request, sha):
        state, description = request.body["state"], request.body["description"]
        if (
            state not in ("success", "failure", "error", "pending")
            or len(description) > 140
            or max(description) > "\uffff"
        ):
            return refusal(422, "Validation Failed")
        self.posted.append((sha, request.body["context"], state))
        return Reply(201, {"state": state})


class GitLab(MockForge):
    name, prefix, login = "gitlab", "/api/v4", "project_42_bot"
    project_id, fork_id, pipeline_id = 42, 43, 9001
    labelling = {"action": "add"}

    def routes(self):
        project = f"/projects/(?:{self.project_id}|acme%2Fengine)"
        merge = f"{project}/merge_requests/{PULL}"
        return [
            ("GET", "/user", lambda _: Reply(200, {"username": self.login})),
            ("GET", merge, lambda _: Reply(200, self.pull_json())),
            ("PUT", merge, self.remove_labels),
            (
                "GET",
                rf"{project}/repository/commits/(\w+)/merge_requests",
                lambda _, sha: Reply(200, [self.pull_json() | self.merge_json(sha)]),
            ),
            ("GET", f"{merge}/resource_label_events", lambda request: self.page(request, self.labellings)),
            (
                "GET",
                f"{merge}/notes",
                lambda r: self.page(r, self.thread[:: 1 if r.query.get("sort") == "asc" else -1]),
            ),
            ("POST", f"{merge}/notes", self.create_comment),
            ("PUT", rf"{merge}/notes/(\d+)", self.change_comment),
            ("DELETE", rf"{merge}/notes/(\d+)", self.change_comment),
            ("POST", rf"(?:{project}|/projects/{self.fork_id})/statuses/(\w{{40}})", self.set_status),
        ]

    def written_by(self, login):
        return {"author": login and {"username": login}, "system": False}

    def stored(self, body):
        return body.replace("\r", "").rstrip()

    def pull_json(self):
        return {
            "iid": PULL,
            "project_id": self.project_id,
            "state": "opened" if self.is_open else "merged",
            "sha": self.head,
            "target_branch": "main",
            "labels": list(self.label_names),
        }

    def remove_labels(self, request):
        self.label_names = [name for name in self.label_names if name not in request.body["remove_labels"].split(",")]
        return Reply(200, self.pull_json())

    def set_status(self, request, sha):
        state = {"success": "success", "failed": "failure", "running": "pending", "canceled": "error"}.get(
            request.body["state"]
        )
        if not state or any(len(request.body.get(key, "")) > 255 for key in ("description", "target_url")):
            return Reply(400, {"error": "state does not have a valid value"})
        if request.body.get("pipeline_id", self.pipeline_id) != self.pipeline_id:
            return refusal(404, "404 Pipeline for pipeline_id, sha and ref Not Found")
        self.posted.append((sha, request.body["name"], state))
        return Reply(201, {"status": request.body["state"]})
