"""Hands out a job that github.com once sent, and serves what its actions ask for."""

import gzip
import io
import json
import re
import shutil
import subprocess
import zipfile

from fake_github import FakeGitHub, b64

ADDRESS = re.compile(r"\b(https?|wss|git)://[\w.-]+")


class RecordingServer(FakeGitHub):
    """`actions` holds a folder for each of GitHub's actions, and `repository` is what they check out."""

    def __init__(self, folder, actions, repository):
        super().__init__(folder)
        self.folder, self.actions, self.repository = folder, actions, repository
        # Node does not resolve *.localhost.
        self.origin = f"https://127.0.0.1:{self.http.server_port}"

    def replay(self, message):
        """Offers the job, with this server in place of every address outside its steps."""
        text = json.dumps({**message, "steps": None})
        text = ADDRESS.sub(lambda found: self.origin.replace("https", "wss" if found[1] == "wss" else "https"), text)
        job = {**json.loads(text), "steps": message["steps"]}
        github = {pair["k"]: pair for pair in job["contextData"]["github"]["d"]}
        # The stock actions take any other name for an Enterprise Server's.
        github["server_url"]["v"] = "https://www.github.localhost"
        github["sha"]["v"] = self.git("rev-parse", "HEAD").decode().strip()
        self.scope = {"workflow_run_backend_id": job["plan"]["planId"], "workflow_job_run_backend_id": job["jobId"]}
        self.token = f"e30.{b64({'scp': 'Actions.Results:' + ':'.join(self.scope.values())}).rstrip('=')}.signature"
        job["resources"]["endpoints"][0]["authorization"]["parameters"]["AccessToken"] = self.token
        self.jobs[job["jobId"]] = job
        self.offer(job["jobId"])
        return job["jobId"]

    def git(self, *arguments, **options):
        return subprocess.check_output(["git", "-C", self.repository, *arguments], **options)

    def answer(self, request):
        name = request.name
        if name == "actions":
            return 200, {"actions": dict(map(self.resolve, request.json["actions"]))}
        if request.path.startswith("/tarball/"):
            with open(shutil.make_archive(self.folder / name, "gztar", self.actions, name), "rb") as archive:
                return 200, archive.read()
        if name in ("refs", "git-upload-pack"):
            return self.serve_git(request)
        if request.path.startswith("/stored/"):
            return self.serve_blob(request)
        if "ArtifactService" in request.path or "CacheService" in request.path:
            place = f"{self.origin}/stored/blob"
            artifact = {**self.scope, "database_id": "1", "name": "build-assets", "size": "1"}
            return 200, {
                "GetCacheEntryDownloadURL": {"ok": False},
                "ListArtifacts": {"artifacts": [artifact]},
                "GetSignedArtifactURL": {"signed_url": place},
            }.get(name, {"ok": True, "signed_upload_url": place + "/name", "artifact_id": "1", "entry_id": "1"})
        return super().answer(request)

    def resolve(self, wanted):
        name = wanted["action"]
        place = f"{self.origin}/tarball/{name.partition('/')[2]}"
        return f"{name}@{wanted['version']}", {"resolved_name": name, "resolved_sha": "4" * 40, "tar_url": place}

    def serve_git(self, request):
        arguments = ["upload-pack", "--stateless-rpc", *(["--advertise-refs"] if request.method == "GET" else []), "."]
        body = gzip.decompress(request.body) if "content-encoding" in request.headers else request.body
        reply = self.git(*arguments, input=body, env={"GIT_PROTOCOL": "version=2"})
        kind = "advertisement" if request.method == "GET" else "result"
        return 200, reply, {"Content-Type": f"application/x-git-upload-pack-{kind}"}

    def serve_blob(self, request):
        if request.method == "PUT":
            return 201, ""
        packed = io.BytesIO()
        with zipfile.ZipFile(packed, "w") as archive:
            archive.writestr("js/app.js", "")
        return 200, packed.getvalue(), {"Content-Type": "application/zip"}
