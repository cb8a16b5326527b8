#pragma once

namespace fauxnic {

// Returns the exit status.
int DoctorCommand();

}  // namespace fauxnic
