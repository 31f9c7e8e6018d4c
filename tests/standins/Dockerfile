# The vendor's base. It has a newer libionic than any bundle, and /srv/ainic holds the bundles.
ARG TOOLCHAIN
ARG TOOLS
FROM ${TOOLCHAIN} AS ainic
COPY ainic /ainic
RUN apt-get update && apt-get install -y --no-install-recommends gpg gpg-agent && bash /ainic/make.sh /srv/ainic
COPY bnxt-rocelib /bnxt-rocelib
RUN bash /bnxt-rocelib/make.sh /srv/ainic/www/broadcom

FROM ${TOOLS}
COPY --from=ainic /srv/ainic /srv/ainic
COPY . /srv/standins
RUN bash /srv/standins/rocm/install.sh
ENV OPAL_PREFIX=/opt/openmpi
