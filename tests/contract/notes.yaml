# Why values differ from those of 751bec8. For each topic, the first note whose patterns match the
# field (`of`) and the place (`at`) is copied beside the value in fixtures/changed/.
steps:
  - &finish
    of: ["*"]
    at: [own-finish, own-finish/*]
    why: This recipe has a finish script, which 751bec8 refuses.
  - of: [key]
    why: A key is the hash of its inputs, and each changed input has its own note.
  - of: [input step *]
    why: The key of a step that this one builds on has changed.
  - of: [input key format, input shell options]
    why: What earlier releases compiled through their caches may be wrong, so every key changes.
  - of: [input scripts/_compile.sh]
    why: It fixes HOSTNAME, makes a result readable by all with small owner ids, and refuses a FIFO.
  - of: [input scripts/_gpu-targets.sh, input scripts/_run.sh]
    why: >-
      No script sees the GPU targets of the base, and a failure inside $(...) fails it.
      _run.sh also starts capture-changes.sh.
  - of: [input scripts/capture-changes.sh]
    why: It makes the layer of a step that runs in place, and was in no key.
  - of: [input scripts/_inventory.sh]
    why: This new script notes what a step adds, for the check of the image.
  - of: [input scripts/_keep-rocm.sh, input *_replace-base.txt]
    why: These keep a step from replacing a ROCm package of the base, unless the recipe asks for it.
  - of: [input Dockerfile]
    why: >-
      Each script is told whether it gets the GPU targets.
      Steps that run on the image go through _guard.sh, _in-place.sh is told its script, a build
      stage passes --build-stage to apt, and the last step runs finish scripts and gets FOLDERS.
      Open MPI sets MPI_HOME, MPI_HOME_DIR and OPAL_PREFIX, and RCCL sets RCCL_HOME_DIR.
      roce-workload has UCX 1.18.0.
  - of: [input manifest.json]
    why: >-
      The manifest holds the components' keys and options. RCCL has gained replace_copies and
      accept_copies, and AINIC's options that name a server are left out.
  - of: [input gpu_targets]
    why: A build whose source may read GPU_TARGETS now gets it.
  - of: [input source tag]
    why: A checkout now has its tag, which `git describe` shows to the build.
  - of: [input source, input version]
    at: [roce-workload/ucx]
    why: roce-workload has moved from UCX 1.15.0 to 1.18.0.
  - of: [input scripts/_apt-install.sh]
    why: It removes no package of the base, and in a build stage it restores deleted files.
  - of: [input scripts/_finish.sh]
    why: It links a prefix's lib64 into lib, and sets the paths for login shells.
  - of: [input scripts/_guard.sh]
    why: This new script keeps a step that runs on the image from damaging the base unnoticed.
  - of: [input scripts/_in-place.sh]
    why: It runs either an install or a finish script, through _guard.sh.
  - of: [input components/ainic/build.sh]
    why: It finds the packages wherever they lie in a bundle.
  - of: [input components/ainic/install.sh]
    why: It installs the packages in the order of their Pre-Depends.
  - &libionic
    of: [input components/ainic/libionic.sh, "ainic: libionic"]
    why: libionic.sh also requires that libibverbs can load the provider.
  - of: [input components/anp/finish.sh]
    why: This new script turns the base's own plugin into a link to the one that was built.
  - &plugin
    of: [input components/anp/plugin.sh, "anp: plugin"]
    why: plugin.sh refuses a plugin with an undefined symbol.
  - of: [input components/openmpi/build.sh]
    why: It sets OPAL_PREFIX, which the base may have set for its own Open MPI.
  - of: [input components/rccl/build.sh]
    why: It removes the changelog that holds the time of the build.
  - of: [input components/rccl/copies.sh, input components/rccl/finish.sh]
    why: RCCL's new finish script uses copies.sh to turn other copies of librccl into links.
  - of: [input components/rccl/gpu-code.sh]
    why: It reads compressed GPU code bundle by bundle.

dockerfiles:
  - *finish
  - of: [ccache]
    at: ["*/openmpi"]
    why: Open MPI is compiled without ccache, which made it slower.
  - of: ["*"]
    why: The step's fragment has changed. See the note on `input Dockerfile` in steps.yaml.

checks:
  - *finish
  - *libionic
  - *plugin
  - of: ["rccl: GPU code", "rccl: copies"]
    why: >-
      A hash covers all of a component's files and options. gpu-code.sh reads compressed code,
      copies.sh fails on another librccl, and replace_copies and accept_copies are new.

documents:
  - of: [labels]
    at: [imagebuild.key, imagebuild.inputs.*]
    why: These hold the steps' keys and inputs. See own-plain in steps.yaml.

commands:
  - of: [bump]
    at: [json]
    why: A source's tag is in its key, so another tag of the same commit rebuilds the component.
  - of: ["judge, of no file"]
    at: [json]
    why: The error names the file in `where`, which was null.
  - of: [promote, promote --to, verify]
    at: [tags, stored verdict, stored releases]
    why: >-
      Each result and each release is now a record of its own. The verdict and the releases of
      format 1 are still read, and are never written.
