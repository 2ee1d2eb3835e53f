"""Logs, artifacts, the cache and actions, as the hub's wire has them."""

import base64
import hashlib
import io
import json
import subprocess
import tarfile

import pytest

from hub_wire import ONE_JOB, RECEIVER, RESULTS, Wire, b64
from support import Hub

BLOCK = {"x-ms-blob-type": "BlockBlob"}
APPEND = {"x-ms-blob-type": "AppendBlob"}
ARTIFACTS = RESULTS + "ArtifactService/"
CACHE = RESULTS + "CacheService/"


def git(folder, *arguments):
    command = ["git", "-C", folder, "-c", "user.name=Test", "-c", "user.email=test@example.invalid", *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


def log_block(*lines):
    return ("\ufeff" + "".join(f"2026-01-02T03:04:05.6789012Z {line}\n" for line in lines)).encode()


@pytest.fixture
def wire(harrier, scratch):
    for name in ("actions", "upstream"):
        (scratch / name).mkdir()
    return Wire(harrier.start_hub("--actions", scratch / "actions", "--actions-url", f"file://{scratch}/upstream"))


@pytest.fixture
def runner(wire):
    return wire.runner()


@pytest.fixture
def job(wire, runner):
    run = wire.submit()
    job = runner.take_job()
    job.run = run
    return job


def test_an_append_blob_keeps_azures_rules(wire, job):
    url = job.step_log_url()

    def put(suffix, body, headers):
        answer = wire.call("PUT", url + suffix, body, headers=headers)
        return answer.headers["x-ms-error-code"] or answer.status

    first, second = log_block("one", ""), log_block("two")
    assert put("&comp=appendblock", first, {}) == "BlobNotFound"
    assert put("", b"", {}) == "MissingRequiredHeader"
    assert put("", first, APPEND) == "InvalidHeaderValue"
    assert put("", b"", APPEND) == 201
    assert put("", b"", {**APPEND, "If-None-Match": "*"}) == "BlobAlreadyExists"
    assert put("", first, BLOCK) == "InvalidBlobType"
    assert put("&comp=appendblock", first, {"x-ms-blob-condition-appendpos": "0"}) == 201
    assert put("&comp=appendblock", first, {"x-ms-blob-condition-appendpos": "0"}) == "AppendPositionConditionNotMet"
    assert put("&comp=appendblock", second, {"x-ms-blob-condition-appendpos": str(len(first))}) == 201
    assert put("&comp=seal", b"", {}) == 200
    assert put("&comp=appendblock", second, {}) == "BlobIsSealed"
    job.complete()
    assert put("", first, BLOCK) == "ContainerNotFound"
    assert "".join(event["lines"] for event in wire.events(job.run)) == "one\n\ntwo\n"
    [stored] = wire.hub.folder.glob("runs/1/jobs/1/steps/*.log")
    assert stored.read_bytes() == first[3:] + second[3:]


def test_an_append_that_breaks_off_leaves_nothing(wire, job):
    url = job.step_log_url().removeprefix(wire.hub.url)
    wire.call("PUT", url, b"", headers=APPEND, expect=201)
    connection = wire.connect()
    connection.request("PUT", url + "&comp=appendblock", log_block("half"), {"Content-Length": "999"})
    connection.close()
    wire.call("PUT", url + "&comp=appendblock&seal=true", log_block("whole"), expect=201)
    job.complete()
    assert "".join(event["lines"] for event in wire.events(job.run)) == "whole\n"


def test_uploads_need_their_signature_and_stay_within_their_job_and_size(wire, job):
    url = job.step_log_url()
    for forged in (url.replace("sig=", "sig=A"), url.replace("se=2", "se=3"), url.split("?")[0]):
        wire.call("PUT", forged, b"x", headers=BLOCK, expect=403)
    wire.call("PUT", url, b"x", job.token, headers=BLOCK, expect=401)
    assert job.twirp(RECEIVER + "GetStepLogsSignedBlobURL", step_backend_id="../../x").status == 400
    assert job.twirp(RECEIVER + "GetJobLogsSignedBlobURL", workflow_job_run_backend_id="another").status == 403
    assert job.twirp(RECEIVER + "CreateJobLogsMetadata").status == 404
    summary = job.twirp(RECEIVER + "GetStepSummarySignedBlobURL", step_backend_id=job.message["steps"][0]["id"]).json
    wire.call("PUT", summary["summary_url"], b"x" * (int(summary["soft_size_limit"]) + 1), headers=BLOCK, expect=413)


def test_an_artifacts_blocks_are_joined_in_the_lists_order(wire, job):
    url = job.twirp(ARTIFACTS + "CreateArtifact", name="wheels").json["signed_upload_url"]
    for block, data in (("Qg==", b"world"), ("QQ==", b"hello ")):
        wire.call("PUT", f"{url}&comp=block&blockid={block}", data, expect=201)
    wire.call("PUT", url + "&comp=blocklist", "<BlockList><Latest>Qw==</Latest></BlockList>", expect=400)
    for _ in range(2):
        wire.call(
            "PUT",
            url + "&comp=blocklist",
            "<BlockList><Latest>QQ==</Latest><Latest>Qg==</Latest></BlockList>",
            expect=201,
        )
    assert job.twirp(ARTIFACTS + "FinalizeArtifact", name="wheels", size="10").status == 400
    assert job.twirp(ARTIFACTS + "FinalizeArtifact", name="wheels", size="11").json["ok"]
    assert job.twirp(ARTIFACTS + "CreateArtifact", name="wheels").json["code"] == "already_exists"
    download = job.twirp(ARTIFACTS + "GetSignedArtifactURL", name="wheels").json["signed_url"]
    assert wire.call("GET", download, expect=200).body == b"hello world"
    assert wire.call("GET", download, headers={"Range": "bytes=6-8"}, expect=206).body == b"wor"
    wire.call("GET", download.replace("file=runs", "file=token&x="), expect=403)


def test_a_cache_reservation_lapses_with_its_job(wire, runner, job):
    entry = {"key": "npm-1", "version": "v"}
    assert job.twirp(CACHE + "CreateCacheEntry", **entry).json["ok"]
    assert job.twirp(CACHE + "CreateCacheEntry", **entry).status == 409
    job.complete("failed")
    wire.submit()
    job = runner.take_job()
    assert not job.twirp(CACHE + "GetCacheEntryDownloadURL", **entry).json["ok"]

    base = job.endpoint["data"]["CacheServerUrl"] + "_apis/artifactcache/"
    url = base + f"caches/{wire.call('POST', base + 'caches', entry, job.token, expect=201).json['cacheId']}"
    wire.call("PATCH", url, b"def", job.token, headers={"Content-Range": "bytes 3-5/*"}, expect=204)
    wire.call("POST", url, {"size": 6}, job.token, expect=400)
    wire.call("PATCH", url, b"abc", job.token, headers={"Content-Range": "bytes 0-2/*"}, expect=204)
    wire.call("POST", url, {"size": 6}, job.token, expect=204)
    found = job.twirp(CACHE + "GetCacheEntryDownloadURL", key="npm-2", restore_keys=["npm-"], version="v").json
    assert (found["matched_key"], wire.call("GET", found["signed_download_url"]).body) == ("npm-1", b"abcdef")


def action_text(wire, job, name, ref):
    info = job.resolve(name, ref).json["actions"][f"{name}@{ref}"]
    wire.call("GET", info["tar_url"], expect=401)
    login = b64(f"x-access-token:{job.github_token}".encode())
    archive = wire.call("GET", info["tar_url"], token=login, scheme="Basic")
    with tarfile.open(fileobj=io.BytesIO(archive.body), mode="r:gz") as tar:
        [top] = {member.split("/")[0] for member in tar.getnames()}
        return tar.extractfile(f"{top}/action.yml").read().decode()


def make_repository(harrier, folder):
    harrier.write("action.yml", "old", folder)
    git(folder, "init", "-qb", "trunk")
    git(folder, "add", ".")
    git(folder, "commit", "-qm", "Old")
    git(folder, "tag", "-am", "First", "v1")
    harrier.write("action.yml", "new", folder)
    git(folder, "commit", "-qam", "New")
    return folder


@pytest.mark.parametrize("place", ["actions", "upstream"])
def test_an_action_is_resolved_by_tag_branch_or_commit(harrier, scratch, wire, job, place):
    folder = make_repository(harrier, scratch / place / "acme/tool")
    assert action_text(wire, job, "acme/tool", "v1") == "old"
    assert action_text(wire, job, "acme/tool", "trunk") == "new"
    assert action_text(wire, job, "acme/tool", git(folder, "rev-parse", "HEAD~")) == "old"
    for name, ref in (("acme/tool", "v9"), ("acme/none", "v1"), ("acme/tool", "--all"), ("../upstream", "v1")):
        refusal = job.resolve(name, ref)
        assert refusal.status == 422
        assert refusal.json["errors"][f"{name}@{ref}"]["message"].startswith(f"Unable to resolve action `{name}@{ref}`")


def test_a_plain_folder_is_an_action_at_any_ref_and_its_commit_follows_its_files(harrier, scratch, wire, job):
    folder = scratch / "actions/Acme/Tool"
    harrier.write(".gitignore", "action.yml", folder)
    commits = []
    for ref, text in (("v1", "first"), ("v2", "first"), ("v3", "second")):
        harrier.write("action.yml", text, folder)
        assert action_text(wire, job, "acme/tool", ref) == text
        commits.append(job.resolve("acme/tool", ref).json["actions"][f"acme/tool@{ref}"]["resolved_sha"])
    assert commits[0] == commits[1] != commits[2]
    assert sorted(path.name for path in folder.iterdir()) == [".gitignore", "action.yml"]


def test_an_action_is_fetched_over_https_and_its_copy_serves_when_that_server_is_gone(harrier, scratch, wire):
    make_repository(harrier, scratch / "actions/acme/tool")
    stand_in = wire.hub
    harrier.environment["GIT_SSL_CAINFO"] = str(stand_in.ca_file)
    url = stand_in.url.replace("//", f"//user:{stand_in.token}@")
    for name in ("online", "offline"):
        process = harrier.start("hub", "--listen", "127.0.0.1:0", "--actions-url", url)
        wire = Wire(Hub(process, harrier.state))
        runner = wire.runner(name)
        wire.submit()
        job = runner.take_job()
        assert action_text(wire, job, "acme/tool", "v1") == "old"
        assert stand_in.token.encode() not in job.resolve("acme/none", "v1").body
        assert (process.stop(), stand_in.process.stop()) == (0, 0)
    assert "fetched earlier" in process.output() and stand_in.token not in process.output()


def test_an_id_token_needs_the_permission_and_verifies_against_the_published_key(wire, runner, job):
    assert job.endpoint["data"]["GenerateIdTokenUrl"] == ""
    wire.call("GET", "/run/idtoken/{planId}/{jobId}".format(**job.ids), token=job.token, expect=403)
    job.complete()
    wire.submit(ONE_JOB + "    permissions: {id-token: write}\n    environment: prod\n")
    job = runner.take_job()
    url = job.endpoint["data"]["GenerateIdTokenUrl"]
    token = wire.call("GET", url + "&audience=sts", token=job.token).json["value"]

    def decode(text):
        return base64.urlsafe_b64decode(text + "==")

    claims = json.loads(decode(token.split(".")[1]))
    assert (claims["aud"], claims["sub"]) == ("sts", "repo:acme/app:environment:prod")
    discovery = wire.call("GET", claims["iss"] + "/.well-known/openid-configuration").json
    [key] = wire.call("GET", discovery["jwks_uri"]).json["keys"]
    signed, signature = token.rsplit(".", 1)
    padded = pow(*(int.from_bytes(decode(text), "big") for text in (signature, key["e"], key["n"])))
    assert padded.to_bytes(256, "big").endswith(hashlib.sha256(signed.encode()).digest())
