# demo/debian.py puts unpacked.tar and debs/ beside this file.
FROM scratch
ADD unpacked.tar /
COPY debs /debs
COPY install.sh /debs/
ARG MIRROR
ARG SUITE
RUN ["/usr/bin/bash", "-euo", "pipefail", "/debs/install.sh"]
CMD ["bash"]
