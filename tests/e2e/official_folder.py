"""A runner's folder in the form that the official runner's config.sh writes."""

import json

from cryptography.hazmat.primitives.serialization import load_pem_private_key

from fake_github import b64


def save(file, content):
    file.write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8-sig")


def load(file):
    return json.loads(file.read_text(encoding="utf-8-sig"))


def make_official_folder(harrier, hub, folder, name):
    """The runner is registered with the hub, and has the labels `gpu` and its name."""
    elsewhere = harrier.scratch / "elsewhere"
    (folder / "bin").mkdir(parents=True)
    harrier.register(hub, "--name", name, "--labels", f"gpu,{name}", "--state-dir", elsewhere)
    stored = load(elsewhere / "runners" / name / "registration.json")
    save(
        folder / ".runner",
        {
            "agentId": stored["id"],
            "agentName": name,
            "poolId": stored["group_id"],
            "serverUrl": stored["pipelines_url"],
            "gitHubUrl": stored["github_url"],
            "workFolder": "_work",
            "useV2Flow": True,
            "serverUrlV2": stored["broker_url"],
        },
    )
    save(
        folder / ".credentials",
        {
            "scheme": "OAuth",
            "data": {
                "clientId": stored["client_id"],
                "authorizationUrl": stored["authorization_url"],
                "requireFipsCryptography": "True",
            },
        },
    )
    key = load_pem_private_key(stored["private_key"].encode(), None).private_numbers()
    # .NET pads each number to a fixed length.
    numbers = dict(
        d=(key.d, 256),
        dp=(key.dmp1, 128),
        dq=(key.dmq1, 128),
        exponent=(65537, 3),
        inverseQ=(key.iqmp, 128),
        modulus=(key.public_numbers.n, 256),
        p=(key.p, 128),
        q=(key.q, 128),
    )
    save(
        folder / ".credentials_rsaparams",
        {part: b64(number.to_bytes(length, "big")) for part, (number, length) in numbers.items()},
    )
    harrier.environment["SSL_CERT_FILE"] = str(hub.ca_file)
    return folder
