"""Runs a command while Azurite and a mock of Google Cloud Storage listen on loopback, each with a bucket "tests".

    scripts/with-s3 python scripts/with_clouds.py COMMAND...

AZURITE is the program (default: azurite-blob), which npm has as azurite.
"""

import base64
import hmac
import http.client
import os
import re
import subprocess
import sys
import tempfile
import threading
from email.utils import formatdate

import google_mock

ACCOUNT, KEY = "dummy", b"dummy-secret"


def create_container(address: str) -> None:
    headers = {"x-ms-date": formatdate(usegmt=True), "x-ms-version": "2021-08-06"}
    signed = "PUT" + "\n" * 12 + "".join(f"{name}:{value}\n" for name, value in headers.items())
    signed += f"/{ACCOUNT}/{ACCOUNT}/tests\nrestype:container"
    signature = base64.b64encode(hmac.digest(KEY, signed.encode(), "sha256")).decode()
    connection = http.client.HTTPConnection(address)
    headers["Authorization"] = f"SharedKey {ACCOUNT}:{signature}"
    connection.request("PUT", f"/{ACCOUNT}/tests?restype=container", headers=headers)
    if (reply := connection.getresponse()).status != 201:
        raise SystemExit(f"Azurite refuses the container: {reply.read()!r}")


def main(command: list[str]) -> int:
    google = google_mock.server()
    threading.Thread(target=google.serve_forever, daemon=True).start()
    flags = ["--blobHost=127.0.0.1", "--blobPort=0", "--inMemoryPersistence", "--silent", "--disableTelemetry"]
    program = [os.environ.get("AZURITE", "azurite-blob"), *flags, "--skipApiVersionCheck"]
    environment = {"PATH": os.environ["PATH"], "AZURITE_ACCOUNTS": f"{ACCOUNT}:{base64.b64encode(KEY).decode()}"}
    # Node makes a pipe that it shares non-blocking, and others' long writes to it then fail.
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(program, cwd=folder, env=environment, text=True, **pipes) as azurite,
    ):
        try:
            addresses = (re.search(r"listens on http://(\S+)", line) for line in azurite.stdout or [])
            address = next((found[1] for found in addresses if found), None) or sys.exit("Azurite has not started")
            create_container(address)
            endpoints = {
                "POINTSIEVE_AZURE_ENDPOINT": f"http://{address}",
                "POINTSIEVE_GOOGLE_ENDPOINT": f"http://127.0.0.1:{google.server_port}",
            }
            return subprocess.call(command, env=os.environ | endpoints)
        finally:
            azurite.kill()


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
