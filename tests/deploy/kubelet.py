"""Stands in for the kubelet: runs a pod's command as a local process, with folders for its volumes."""

import base64
import re
import subprocess

from control_plane import NAMESPACE

CORE = f"/api/v1/namespaces/{NAMESPACE}"


def environment(pod):
    (container,) = pod["spec"]["containers"]

    def value_of(variable):
        source = variable.get("valueFrom")
        if not source:
            return variable["value"]
        if "resourceFieldRef" in source:
            kind, resource = source["resourceFieldRef"]["resource"].split(".")
            return container["resources"][kind][resource]
        field, key = re.fullmatch(r"metadata\.(\w+)(?:\['(.*)'\])?", source["fieldRef"]["fieldPath"]).groups()
        return pod["metadata"][field][key] if key else pod["metadata"][field]

    return {variable["name"]: value_of(variable) for variable in container.get("env", ())}


def command_of(pod, binary, volumes):
    """`volumes` gives a folder for each by its name."""
    (container,) = pod["spec"]["containers"]
    variables = environment(pod)
    mounts = {mount["mountPath"]: volumes[mount["name"]] for mount in container["volumeMounts"]}

    def local(word):
        word = re.sub(r"\$\$|\$\((\w+)\)", lambda found: variables[found[1]] if found[1] else "$", word)
        return re.sub(rf"(^|=)({'|'.join(mounts)})(?=/)", lambda found: f"{found[1]}{mounts[found[2]]}", word)

    program, *words = container["command"] + container.get("args", [])
    assert program == "pullback"
    return [binary, *map(local, words)]


class Kubelet:
    def __init__(self, cluster, binary, folder):
        self._cluster, self._binary, self._folder = cluster, binary, folder
        self._seen = set()
        self.running = {}  # Pods and their processes, by name.

    def step(self):
        for name, (_, process) in list(self.running.items()):
            if process.poll() is not None:
                del self.running[name]
                self._report(name, "Failed" if process.returncode else "Succeeded")
        for pod in self._cluster.call(f"{CORE}/pods")["items"]:
            name = pod["metadata"]["name"]
            if name not in self._seen and pod["status"]["phase"] == "Pending":
                self._seen.add(name)
                self._report(name, "Running")
                volumes = {volume["name"]: self._mount(name, volume) for volume in pod["spec"]["volumes"]}
                command = command_of(pod, self._binary, volumes)
                self.running[name] = pod, subprocess.Popen(command, cwd="/", env=environment(pod))

    def close(self):
        for _, process in self.running.values():
            process.kill()
            process.wait()

    def _report(self, name, phase):
        self._cluster.call(f"{CORE}/pods/{name}/status", {"status": {"phase": phase}})

    def _mount(self, pod, volume):
        if claim := volume.get("persistentVolumeClaim"):
            self._cluster.call(f"{CORE}/persistentvolumeclaims/{claim['claimName']}")
            return self._folder / claim["claimName"]
        folder = self._folder / pod / volume["name"]
        if config := volume.get("configMap"):
            data = self._cluster.call(f"{CORE}/configmaps/{config['name']}")["binaryData"]
            for item in config["items"]:
                (folder / item["path"]).parent.mkdir(parents=True, exist_ok=True)
                (folder / item["path"]).write_bytes(base64.b64decode(data[item["key"]]))
        return folder
