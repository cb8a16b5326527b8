#include "verbs_shim/driver/dialect.h"

namespace fauxnic::driver {

std::unique_ptr<Dialect> MakeEfaDialect(Context& /*context*/) { return nullptr; }

}  // namespace fauxnic::driver
