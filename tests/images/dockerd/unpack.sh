# Puts the programs of the newest Docker engine in apt's sources into the folder $1.
set -eu
apt-get update
apt-get download docker.io containerd
for deb in ./*.deb; do dpkg-deb --extract "$deb" /unpacked; done
mkdir -p "$1"
find /unpacked -type f -path '*bin/*' \( -name dockerd -o -name docker-proxy -o -name 'containerd*' \) \
    -exec mv {} "$1" ';'
rm -r /unpacked ./*.deb
