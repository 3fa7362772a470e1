"""A yardstick: a Celery task with one SDK call and nothing else, on the same Redis and model."""

import os
import statistics
import sys
import threading
import time

import httpx2
import redis
from celery import Celery

from botworker.hosting.child import Child
from tests.support.processes import LocalProcess

app = Celery("bare")
app.conf.update(task_acks_late=True, worker_prefetch_multiplier=1, task_ignore_result=True)

_trust, _local = httpx2.create_ssl_context(), threading.local()


@app.task(name="bare")
def ask(model):
    import openai

    if not hasattr(_local, "client"):
        _local.client = openai.OpenAI(http_client=httpx2.Client(verify=_trust))
        _local.redis = redis.Redis.from_url(os.environ["CELERY_BROKER_URL"])
    _local.client.chat.completions.create(model=model, messages=[{"role": "user", "content": "Hi"}])
    _local.redis.rpush("done", 1)


class BareWorker:
    def __init__(self, site):
        self.url = site.env["REDIS_URL"].removesuffix("/0") + "/1"
        log = site.folder / "bare.log"
        command = [sys.executable, "-m", "celery", "-A", "benchmarks.bare", "worker"]
        command += ["--pool=threads", "--concurrency=200", "--without-mingle", "--without-gossip"]
        env = site.env | {"CELERY_BROKER_URL": self.url}
        self.process = LocalProcess(Child("bare", command, lambda _: True, log, env=env))

    def __enter__(self):
        app.conf.broker_url, self.redis = (
            self.url,
            redis.Redis.from_url(self.url, socket_timeout=90),
        )
        self.process.start()
        return self

    def __exit__(self, *_):
        self.process.teardown()
        self.redis.close()

    def seconds_for(self, model, count):
        started = time.perf_counter()
        for _ in range(count):
            ask.delay(model)
        while count:
            _, done = self.redis.blmpop(60, 1, "done", direction="LEFT", count=count)
            count -= len(done)
        return time.perf_counter() - started

    def idle_ms(self, model):
        def one():
            time.sleep(0.1)
            return self.seconds_for(model, 1) * 1000

        return statistics.median(one() for _ in range(50))
