"""What becomes of the FIFOs, devices and sockets that an install script makes."""

from tests.support import docker

MAKES = """mkdir /opt/a && cd /opt/a && mkfifo fifo && python3 -c '
import os, socket, stat
os.mknod("device", stat.S_IFCHR | 0o666, os.makedev(1, 3))
socket.socket(socket.AF_UNIX).bind("socket")'"""


def test_an_install_scripts_fifo_and_device_reach_the_image(project, bases):
    app = {"kind": "system", "install": MAKES}
    project.recipe(bases.new("", "python"), components={"app": app})
    built = project.build().expect(0, "/opt/a/socket is a socket")
    listed = docker.run(built.recipe["image"], "stat --format=%n:%F /opt/a/*").splitlines()
    assert listed == ["/opt/a/device:character special file", "/opt/a/fifo:fifo"]
