# For scale.sh.
fauxnic_test_program(many_objects SOURCES many_objects.cc USES fauxnic_verbs_rig)
