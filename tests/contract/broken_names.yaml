# Names of 751bec8 that do not work as they did. Remove each one once it works again.

# The fields `roll` and `notes` now stand before the private ones, which could be given by position.
- imagebuild.core.rccl_tests.run:Reading
