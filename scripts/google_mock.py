"""A mock of Google Cloud Storage's XML API, in memory: as much of it as pointsieve uses, with generation preconditions.

It has one bucket, "tests", and wants the token "dummy-token".
"""

import itertools
import re
import threading
import time
from dataclasses import dataclass, field
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit
from xml.sax.saxutils import escape

# Small, so that listings take several pages.
PAGE_ENTRIES = 20


@dataclass
class Blob:
    data: bytes
    generation: int = field(default_factory=itertools.count(1).__next__)
    written: float = field(default_factory=time.time)

    def headers(self) -> dict[str, object]:
        modified = formatdate(self.written, usegmt=True)
        return {"ETag": f'"{self.generation}"', "Last-Modified": modified, "x-goog-generation": self.generation}


Reply = tuple[int, dict[str, object], bytes]


def element(name: str, **children: object) -> str:
    text = "".join(f"<{tag}>{escape(str(value), {chr(13): '&#xD;'})}</{tag}>" for tag, value in children.items())
    return f"<{name}>{text}</{name}>"


def failure(status: int, code: str) -> Reply:
    return status, {}, element("Error", Code=code, Message="Refused by the mock.").encode()


class Bucket:
    def __init__(self) -> None:
        self.blobs: dict[str, Blob] = {}
        self.uploads: dict[str, dict[int, bytes]] = {}
        self.lock = threading.Lock()

    def list(self, query: dict[str, str]) -> Reply:
        prefix, entries = query.get("prefix", ""), {}
        for key, blob in self.blobs.items():
            if key.startswith(prefix):
                folder, slash, _ = key.removeprefix(prefix).partition("/")
                if slash and "delimiter" in query:
                    entries[f"{prefix}{folder}/"] = element("CommonPrefixes", Prefix=f"{prefix}{folder}/")
                else:
                    modified = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(blob.written))
                    entries[key] = element("Contents", Key=key, Size=len(blob.data), LastModified=modified)
        after = bytes.fromhex(query.get("continuation-token", "")).decode()
        names = sorted(name for name in entries if name > after)
        page = names[: int(query.get("max-keys", PAGE_ENTRIES))]
        text = "".join(sorted(entries[name] for name in page))
        if page != names:
            text += f"<NextContinuationToken>{page[-1].encode().hex()}</NextContinuationToken>"
        return 200, {}, f"<ListBucketResult>{text}</ListBucketResult>".encode()

    def upload(self, method: str, key: str, query: dict[str, str], body: bytes) -> Reply:
        if "uploads" in query:
            name = str(time.monotonic_ns())
            self.uploads[name] = {}
            return 200, {}, element("InitiateMultipartUploadResult", UploadId=name).encode()
        if query["uploadId"] not in self.uploads:
            return failure(404, "NoSuchUpload")
        if method == "PUT":
            self.uploads[query["uploadId"]][int(query["partNumber"])] = body
            return 200, {"ETag": '"part"'}, b""
        parts = self.uploads.pop(query["uploadId"])
        if method == "DELETE":
            return 204, {}, b""
        self.blobs[key] = Blob(b"".join(parts[int(number)] for number in re.findall(rb"<PartNumber>(\d+)", body)))
        return 200, {}, element("CompleteMultipartUploadResult", ETag='"whole"').encode()

    def answer(self, method: str, key: str, query: dict[str, str], headers: Any, body: bytes) -> Reply:
        blob = self.blobs.get(key)
        if not key:
            return self.list(query)
        if "uploads" in query or "uploadId" in query:
            return self.upload(method, key, query, body)
        if headers["x-goog-if-generation-match"] not in (None, str(blob.generation if blob else 0)):
            return failure(412, "PreconditionFailed")
        if method == "PUT":
            self.blobs[key] = Blob(body)
            return 200, self.blobs[key].headers(), b""
        if blob is None:
            return failure(404, "NoSuchKey")
        if headers["If-Match"] not in (None, blob.headers()["ETag"]):
            return failure(412, "PreconditionFailed")
        if method == "DELETE":
            del self.blobs[key]
            return 204, {}, b""
        if not headers["Range"]:
            return 200, blob.headers(), blob.data
        first, last = map(int, re.findall(r"\d+", headers["Range"]))
        if not (data := blob.data[first : last + 1]):
            return failure(416, "InvalidRange")
        return 206, blob.headers() | {"Content-Range": f"bytes {first}-{first + len(data) - 1}/{len(blob.data)}"}, data


def server() -> ThreadingHTTPServer:
    """On a free port of loopback."""
    bucket = Bucket()

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def answer(self) -> None:
            url = urlsplit(self.path)
            name, _, key = unquote(url.path)[1:].partition("/")
            query = dict(parse_qsl(url.query, keep_blank_values=True))
            body = self.rfile.read(int(self.headers["Content-Length"] or 0))
            if self.headers["Authorization"] != "Bearer dummy-token":
                status, headers, data = failure(401, "AuthenticationRequired")
            elif name != "tests":
                status, headers, data = failure(404, "NoSuchBucket")
            else:
                with bucket.lock:
                    status, headers, data = bucket.answer(self.command, key, query, self.headers, body)
            self.send_response(status)
            for header, value in {**headers, "Content-Length": len(data)}.items():
                self.send_header(header, str(value))
            self.end_headers()
            self.wfile.write(b"" if self.command == "HEAD" else data)

        do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = answer

        def log_message(self, *_: object) -> None:
            pass

    class Server(ThreadingHTTPServer):
        request_queue_size = 256

        def handle_error(self, *_: object) -> None:
            """Clients hang up on purpose."""

    return Server(("127.0.0.1", 0), Handler)
