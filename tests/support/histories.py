"""Scratch repositories with a history. The data branch is written directly, in the layout that users have stored."""

import json
import os
import subprocess

BRANCH = "relspeed-history"
FIRST_DAY = 1767603600


class Repository:
    def __init__(self, program, folder):
        self.program, self.folder = program, folder
        self.environment = {
            **{key: value for key, value in os.environ.items() if not key.startswith(("GIT", "CI", "RELSPEED"))},
            "GIT_CONFIG_GLOBAL": os.devnull,
            "GIT_CONFIG_NOSYSTEM": "1",
            "XDG_CACHE_HOME": str(folder.parent / "cache"),
        }
        folder.mkdir()
        self.git("init", "--quiet", "--initial-branch=main")

    def git(self, *arguments, stdin=None):
        run = subprocess.run(
            ["git", *arguments], cwd=self.folder, env=self.environment, input=stdin, capture_output=True, text=True
        )
        assert run.returncode == 0, run.stderr
        return run.stdout.strip()

    def start(self, *arguments, **options):
        options |= {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen([self.program, *arguments], cwd=self.folder, env=self.environment, text=True, **options)

    def relspeed(self, *arguments, code=0):
        """All that it printed: stdout, then stderr where it failed."""
        process = self.start(*arguments)
        out, err = process.communicate(timeout=300)
        assert process.returncode == code, out + err
        return out + err if code else out

    def history(self, *arguments):
        return json.loads(self.relspeed("history", "--format", "json", *arguments))

    def commit_all(self, branch, commits):
        """Each commit is a subject and its files. Returns their ids."""
        stream = []
        for i, (subject, files) in enumerate(commits):
            stream.append(
                f"commit refs/heads/{branch}\ncommitter Test <test@localhost> {FIRST_DAY + 20000 * i} +0000\n"
            )
            stream.append(f"data {len(subject.encode())}\n{subject}\n")
            stream += [f"M 100644 inline {path}\ndata {len(text.encode())}\n{text}\n" for path, text in files.items()]
        self.git("fast-import", "--quiet", stdin="".join(stream))
        return self.git("rev-list", "--reverse", branch).split()

    def make_commits(self, subjects):
        ids = self.commit_all("main", [(subject, {"code": f"{i}\n"}) for i, subject in enumerate(subjects)])
        self.git("reset", "--quiet", "--hard")
        return ids

    def write_history(self, records, suite="default"):
        """Each record is a commit's id and a result, or the text of a file."""
        commits = [("Start", {".relspeed-history": "1\n"})]
        for i, (commit, result) in enumerate(records):
            path = f"{suite}/{commit[:2]}/{commit}-20260105T{i:06}.000Z-00000000.json"
            commits.append(("Record", {path: result if isinstance(result, str) else json.dumps(result) + "\n"}))
        self.commit_all(BRANCH, commits)


def record(times, unit="ms", **environment):
    """From a dict of each case's time."""
    cases = [{"name": name, "unit": unit, "samples": [time]} for name, time in times.items()]
    return {"relspeed": 1, "environment": environment, "per_process": True, "cases": cases}


def runner(times):
    """A command that prints those times."""
    return f"echo '{json.dumps({**record(times), 'per_process': False})}'"
