#include "verbs_shim/driver/dialect.h"

namespace fauxnic::driver {

std::unique_ptr<Dialect> MakeUrmaDialect(Context& /*context*/) { return nullptr; }

}  // namespace fauxnic::driver
